"""Answer requests until standard input ends: a line of JSON in, a line of JSON out."""

import gc
import json
import os
import sys

from onnxfuse.worker.server import Server


def main() -> None:
    server = Server()
    # Some providers print, so only the answers keep the real standard output.
    with os.fdopen(os.dup(1), "w") as out:
        os.dup2(2, 1)
        for line in sys.stdin.buffer:
            answer = server.answer(json.loads(line))
            gc.collect()  # An exception's frames can hold a session, and with it a whole model.
            print(json.dumps(answer, allow_nan=False), file=out, flush=True)


if __name__ == "__main__":
    main()
