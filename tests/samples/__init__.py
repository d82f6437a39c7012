"""The worker's answers to probes, and the option `samples`."""
