"""Compare two models in ONNX Runtime: a JSON request on standard input, a JSON answer out."""

import json
import os
import sys

import onnxruntime

from request import Request
from verification import verify


def main() -> None:
    # Some providers print, so only the answer keeps the real standard output.
    with os.fdopen(os.dup(1), "w") as out:
        os.dup2(2, 1)
        fields = json.load(sys.stdin)
        if fields.get("probe"):
            providers = onnxruntime.get_available_providers()
            answer = {"runtime": onnxruntime.__version__, "providers": providers}
        else:
            answer = verify(Request.parse(fields))
        json.dump(answer, out, allow_nan=False)


if __name__ == "__main__":
    main()
