"""The command line: prints the chosen sections as Markdown, and progress on standard error."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from . import machine, models, optimizing, scaling
from .setting import BenchmarkError, Setting

# A section yields blocks of Markdown as it measures.
SECTIONS: dict[str, Callable[[Setting], Iterator[str]]] = {
    "optimizing": optimizing.run,
    "scaling": scaling.run,
}
DEFAULT_MODELS = ["bert", "minilm", "gpt2", "smollm"]
DEFAULT_PROGRAM = Path(__file__).parents[2] / "build" / "onnxfuse"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Measure onnxfuse beside its floors and its peers.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="what to measure")
    add("--models", nargs="+", default=DEFAULT_MODELS, help="names in tests/zoo/catalogue.py")
    add("--no-peers", action="store_true", help="skip the other optimizers, which take minutes")
    add("--repeats", type=int, default=12, help="counted rounds of the fast commands")
    add("--program", type=Path, default=DEFAULT_PROGRAM, help="the onnxfuse to measure")
    add("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not arguments.program.is_file():
        parser.error(f"{arguments.program} does not exist; `make bench` builds it")
    return arguments


def run(arguments: argparse.Namespace) -> None:
    cache = arguments.cache.resolve()
    needs_models = "optimizing" in arguments.sections
    chosen = models.fetch(cache / "models", arguments.models) if needs_models else []
    # Beside the models and not in /tmp, which may be in memory or on another file system.
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as scratch:
        setting = Setting(
            program=arguments.program.resolve(),
            models=chosen,
            repeats=arguments.repeats,
            with_peers=not arguments.no_peers,
            scratch=Path(scratch),
        )
        print(machine.describe(setting), flush=True)
        for section in arguments.sections:
            for block in SECTIONS[section](setting):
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
