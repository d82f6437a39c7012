"""Judges every model of the survey. The tables go to standard output, the reasons to errors."""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path

from .folder import Folder, Row
from .table import KINDS, markdown
from .verdict import Verdict, judge, nothing_fused


def judge_apart(folder: Folder, row: Row) -> Verdict:
    """In a child process, as a malformed fused node can take the runtime down."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(judge, folder, row).result()
        except BrokenProcessPool:
            return replace(nothing_fused(folder, row), faults=["the runtime crashed"])


def explain(verdict: Verdict) -> None:
    counts = zip(verdict.left, verdict.present, KINDS, strict=True)
    left = ", ".join(f"{left} of {present} {kind}" for left, present, kind in counts)
    print(f"{verdict.file}: left: {left}", file=sys.stderr)
    for line in verdict.faults + verdict.declines:
        print(f"    {line}", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(prog="survey", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--match", default="", help="only files whose name contains this")
    arguments = parser.parse_args()
    folder = Folder(arguments.folder)
    rows = [row for row in folder.rows() if arguments.match in row["file"]]
    if not rows:
        parser.error("no model matches")
    verdicts = [judge_apart(folder, row) for row in rows]
    for verdict in verdicts:
        if not verdict.holds:
            explain(verdict)
    for row in folder.skipped():
        if arguments.match in row["file"]:
            print(f"{row['file']}: not exported: {row['reason'][:120]}", file=sys.stderr)
    print(markdown(verdicts))
    return 0 if all(each.holds for each in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
