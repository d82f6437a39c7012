"""Compare random graphs with what the optimizer makes of them. Exits with 1 on a mismatch."""

import argparse
import sys
from pathlib import Path

from tests.differential.campaign import Tally, outcomes
from tests.differential.optimizer import started


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, nargs="?", help="the seed after the last")
    parser.add_argument("--dump", type=Path, help="a folder for the last seed's models and inputs")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.end or arguments.first + 1)
    tally = Tally()
    with started() as optimizer:
        for seed, outcome in outcomes(optimizer, seeds, arguments.dump):
            tally.add(seed, outcome)
            if outcome.mismatch:
                print(f"seed {seed}: {outcome.mismatch}", flush=True)
            if seed % 500 == 499:
                print(f"up to seed {seed}: {tally.compared} compared", file=sys.stderr)
        print(tally)
    return int(bool(tally.mismatches) or not tally.compared)


if __name__ == "__main__":
    sys.exit(main())
