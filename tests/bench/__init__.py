"""The benchmark. Start it with tests/bench/run; docs/performance.md describes the method."""
