"""Judges every model of the survey. The tables go to standard output, the reasons to errors."""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from .folder import Folder, Row
from .table import markdown
from .verdict import Verdict, judge

REQUIRED_SHARE = 0.95


def judge_apart(folder: Folder, row: Row) -> Verdict:
    """In a child process, as a malformed fused node can take the runtime down."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(judge, folder, row).result()
        except BrokenProcessPool:
            return Verdict(row["file"], row["attention"], faults=["the runtime crashed"])


def explain(verdict: Verdict) -> None:
    print(f"{verdict.file}: {verdict.fused} of {verdict.blocks} fused", file=sys.stderr)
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
    is_enough = sum(each.holds for each in verdicts) >= REQUIRED_SHARE * len(verdicts)
    return 0 if is_enough and not any(each.faults for each in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
