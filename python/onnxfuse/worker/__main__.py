"""Answer requests until standard input ends: a line of JSON in, a line of JSON out."""

import ctypes
import gc
import json
import os
import sys
import traceback

from onnxfuse.worker.server import Server
from onnxfuse.worker.trial import brief


def main() -> None:
    server = Server()
    # Some providers print, so only the answers keep the real standard output.
    with os.fdopen(os.dup(1), "w") as out:
        os.dup2(2, 1)
        for line in sys.stdin.buffer:
            answer = server.answer(json.loads(line))
            _release_memory()
            print(json.dumps(answer, allow_nan=False), file=out, flush=True)


def _release_memory() -> None:
    """So that a later candidate needs no more than the first."""
    gc.collect()  # An exception's frames can hold a session, and with it a whole model.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it.
        trim(0)


if __name__ == "__main__":
    try:
        main()
    except Exception as error:  # The last line of the output becomes a report's reason.
        sys.exit(brief("".join(traceback.format_exception_only(error))))
