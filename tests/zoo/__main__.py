"""The command line: `python -m zoo FOLDER NAME...`, with tests/ on PYTHONPATH."""

import argparse
import sys
from pathlib import Path

from .catalogue import RECIPES


def main() -> None:
    parser = argparse.ArgumentParser(prog="zoo", description="Export real models to ONNX.")
    parser.add_argument("folder", type=Path, help="gets NAME.onnx, unless it is there already")
    parser.add_argument("names", nargs="+", choices=RECIPES)
    arguments = parser.parse_args()
    for name in arguments.names:
        path = arguments.folder / f"{name}.onnx"
        if not path.exists():
            # Importing torch takes seconds, which a run with nothing to export is spared.
            from .export import export

            print(f"exporting {RECIPES[name].repository} to {path}", file=sys.stderr)
            export(RECIPES[name], path)


if __name__ == "__main__":
    main()
