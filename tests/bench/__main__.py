"""The command line: prints the chosen sections as Markdown, and progress on standard error."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from . import (
    huge,
    inference,
    machine,
    models,
    optimizing,
    quantizing,
    scaling,
    searching,
    service,
    stream,
    weights,
)
from .latency import CLOCKS
from .setting import BenchmarkError, Setting


@dataclass(frozen=True)
class Section:
    """Yields blocks of Markdown as it measures. Without default models, it takes none."""

    run: Callable[[Setting], Iterator[str]]
    default_models: Sequence[str] = ()


SECTIONS = {
    "optimizing": Section(optimizing.run, optimizing.DEFAULT_MODELS),
    "weights": Section(weights.run),
    "stream": Section(stream.run),
    "inference": Section(inference.run, inference.DEFAULT_MODELS),
    "quantizing": Section(quantizing.run, quantizing.DEFAULT_MODELS),
    "searching": Section(searching.run, searching.DEFAULT_MODELS),
    "scaling": Section(scaling.run),
    "huge": Section(huge.run),
    "service": Section(service.run),
}
DEFAULT_PROGRAM = Path(__file__).parents[2] / "build" / "onnxfuse"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Measure onnxfuse beside its floors and its peers.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="what to measure")
    add("--models", nargs="+", help="names in tests/zoo/catalogue.py, or each section's own")
    add("--no-peers", action="store_true", help="skip the other optimizers, which take minutes")
    add("--repeats", type=int, default=12, help="counted rounds")
    add(
        "--variant",
        action="append",
        default=[],
        metavar="FLAGS",
        help='also time the inference of a result made so: --variant="--passes default,-gelu"',
    )
    add("--clocks", nargs="+", choices=CLOCKS, default=list(CLOCKS), help="how to time inference")
    add("--program", type=Path, default=DEFAULT_PROGRAM, help="the onnxfuse to measure")
    add("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not arguments.program.is_file():
        parser.error(f"{arguments.program} does not exist; `make bench` builds it")
    return arguments


def models_for(section: Section, names: list[str] | None, cache: Path) -> list[models.Model]:
    if not section.default_models:
        return []
    return models.fetch(cache / "models", names or list(section.default_models))


def run(arguments: argparse.Namespace) -> None:
    cache = arguments.cache.resolve()
    sections = [SECTIONS[name] for name in arguments.sections]
    # Before anything is measured, so that a wrong name or a failed download shows at once.
    chosen = {section: models_for(section, arguments.models, cache) for section in sections}
    # Beside the models and not in /tmp, which may be in memory or on another file system.
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as scratch:
        setting = Setting(
            program=arguments.program.resolve(),
            models=[],
            repeats=arguments.repeats,
            with_peers=not arguments.no_peers,
            variants=arguments.variant,
            clocks=arguments.clocks,
            cache=cache,
            scratch=Path(scratch),
        )
        print(machine.describe(setting), flush=True)
        for section in sections:
            for block in section.run(replace(setting, models=chosen[section])):
                print(f"\n{block}", flush=True)


def main() -> None:
    try:
        run(parse_arguments())
    except subprocess.CalledProcessError as error:
        sys.exit(f"bench: `{' '.join(map(str, error.cmd))}` exited with status {error.returncode}")
    except (BenchmarkError, OSError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
