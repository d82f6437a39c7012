"""A model whose conversion to float16 shows which samples it was run on."""

import numpy as np

from tests.e2e.verifying import npz
from tests.support.models import parse

SQUARE = parse("""<ir_version: 8, opset_import: ["" : 17]>
    g (float[B,4] x) => (float[B,4] y) <float[4] w = {1, 2, 3, 4}> {
        scaled = Mul(x, w)
        square = Mul(scaled, scaled)
        y = Sqrt(square)
    }""").SerializeToString()
SMALL = npz(x=np.ones((2, 4)))
HUGE = npz(**{"a/x": np.ones((2, 4)), "b/x": np.full((1, 4), 100)})


def saw_overflow(report):
    return any("1.6e+05 on the samples" in each["message"] for each in report["declined"])
