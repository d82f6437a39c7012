"""Bodies that a test fixes in part, and what is promised of each."""

from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from tests.attention.design import LOWEST, Design, choose
from tests.rows.bodies import APART, MIXING, Body
from tests.rows.judge import Terms

MASK_TYPES = (np.int64, np.int32, np.bool_, np.float32)


def plain(**changes: Any) -> Design:
    return Design(**{"padding": "add"} | changes)  # type: ignore[arg-type]


def draw(seed: str, step: str = "", leak: str = "") -> Body:
    """Any spelling of masked self-attention, in any kind of layer."""
    random = Random(seed)
    attention = choose(
        seed,
        cross=False,
        sliding=False,
        cache=False,
        layout=random.choice(["batch_first"] * 3 + ["sequence_first"]),
        padding=random.choice(["add", "where", "select"]),
        scale=random.choice(["scores", "divided", "query", "projection", "key", "both"]),
        opset=random.choice([11, 13, 14, 17, 18, 20]),
    )
    if attention.projection == "dynamic" and attention.fill == -1e4:
        # This fill rounds a hidden sequence's scores, and so moves the scale of all sequences.
        attention = replace(attention, fill=LOWEST)
    if attention.heads == 1:
        # Between the Reshapes of folded heads, the names settle that the mask adds no sequences.
        # Only with one head would the original run a mask that does.
        attention = replace(attention, folded=False)
    return Body(
        attention,
        mask_type=random.choice(MASK_TYPES),
        norm_first=random.choice([False, True]),
        gated=random.choice([False, True]),
        step=step or random.choice(["", "", *APART]),
        leak=leak,
    )


def terms_of(body: Body) -> Terms:
    design = body.attention
    tolerance = 2e-2 if design.half else 1e-4
    # At 10,000 a float's step is 0.001. At a half's lowest value it is 32, more than any score.
    hidden = np.inf if design.half else 5e-3 if design.fill == -1e4 else tolerance
    return Terms(
        tolerance,
        hidden,
        causal=bool(design.causal),
        leaks=bool(body.leak) or body.step in MIXING or design.projection == "dynamic",
        quantized=design.projection in ("dynamic", "qdq"),
    )
