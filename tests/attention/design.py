"""What an attention block is made of. A test fixes some of it, and a seed picks the rest."""

from dataclasses import dataclass, replace
from random import Random
from typing import Any

import numpy as np

LOWEST = float(np.finfo(np.float32).min)
WIDTH = 12
WINDOW = 3


@dataclass(frozen=True)
class Design:
    opset: int = 17
    half: bool = False
    heads: int = 4
    group: int = 1  # Query heads for each key head.
    size: int = 8
    value_size: int = 8
    cross: bool = False
    cache: bool = False
    layout: str = "batch_first"
    packing: str = "separate"
    projection: str = "matmul"
    biased: bool = True
    between: str = ""  # What lies between the projections and the scores.
    folded: bool = False  # The heads are part of the batch.
    einsum: bool = False
    scale: str = "scores"
    padding: str = ""  # How the mask is applied.
    mask_length: str = "exact"
    causal: str = ""  # How the triangle is made.
    order: str = "add"  # How the triangle is applied.
    sliding: bool = False
    relative: bool = False
    fill: float = LOWEST
    floor: bool = False
    steadied: bool = False  # Each row's maximum is subtracted.
    upcast: bool = False
    guard: bool = False
    reads_shape: bool = False
    branches: bool = False
    flaw: str = ""
    # These are only ever chosen by a test.
    turned: bool = False  # The scores are K Q', with the Softmax over their last axis but one.
    lowered: bool = False  # Each product is one of rank 3, between Reshapes.
    clearing: str = ""  # How the mask is applied to the probabilities too.
    row_guard: bool = False  # Rows whose bias is all minus infinity become 0.
    cap: float = 0
    sinks: str = ""  # Whether they come first or last.
    exposed: str = ""  # Which inner value is an output too.
    standard: str = ""  # The block is one Attention node, with its key heads like this.

    @property
    def key_heads(self) -> int:
        return self.heads // self.group


CHOICES: dict[str, list[Any]] = {
    "opset": [17, 11, 12, 13, 14, 18, 20, 21, 23],
    "half": [False, False, False, True],
    "heads": [4, 4, 6, 1],
    "group": [1, 1, 2],
    "size": [8, 8, 16, 6],
    "value_size": [0, 0, 0, 5],  # 0 stands for the size of the keys.
    "cross": [False, False, False, True],
    "cache": [False, True],
    "layout": ["batch_first"] * 4 + ["sequence_first", "windows"],
    "packing": ["separate", "separate", "thirds", "by_head"],
    "projection": ["matmul", "matmul", "matmul", "gemm", "dynamic", "qdq"],
    "biased": [True, False],
    "between": ["", "", "", "norm", "rotary"],
    "folded": [False, False, True],
    "einsum": [False, False, False, True],
    "scale": ["scores", "divided", "query", "projection", "key", "both", "late", "none"],
    "padding": ["", "add", "where", "select"],
    "mask_length": ["exact", "exact", "sliced"],
    "causal": ["", "", "range", "trilu", "table"],
    "order": ["add", "where", "joined"],
    "sliding": [False, False, False, True],
    "relative": [False, False, False, True],
    "fill": [LOWEST, -1e4, -1e9, -np.inf],
    "floor": [False] * 5 + [True],
    "steadied": [False] * 5 + [True],
    "upcast": [False, True],
    "guard": [False, False, True],
    "reads_shape": [False, False, True],
    "branches": [False] * 7 + [True],
}


def is_possible(d: Design) -> bool:
    packed = d.packing != "separate"
    windows = d.layout == "windows"
    return not (
        d.heads % d.group
        or (d.einsum and d.opset < 12)
        or (d.causal == "trilu" and d.opset < 14)
        or (d.cross and (d.cache or d.causal or packed or d.between == "rotary"))
        or (d.packing == "by_head" and (d.group > 1 or d.value_size != d.size))
        or (d.half and d.projection in ("dynamic", "qdq"))
        or (windows and (d.cross or d.cache or d.padding))
        or (d.sliding and d.causal != "range")
        # There a mask of another length may widen a single key without any node failing.
        or (d.cache and d.padding and d.mask_length == "exact" and (d.einsum or d.folded))
        # Scaled down, this fill would no longer hide a key.
        or (d.scale == "late" and (d.half or d.fill == -1e4))
        or (d.scale == "late" and (d.cap or d.exposed or d.row_guard))
        or ("product" in (d.padding, d.order) and np.isinf(d.fill))
        or (d.turned and d.opset < 13)
        # There a product may broadcast what its Reshape then regroups, or repeat a single key.
        or (d.lowered and d.cross and d.heads == 1)
        or (d.einsum and (d.clearing or d.exposed))
    )


def choose(seed: str, **fixed: Any) -> Design:
    random = Random(seed)
    while True:
        design = Design(**{name: random.choice(each) for name, each in CHOICES.items()} | fixed)
        design = replace(design, value_size=design.value_size or design.size)
        if is_possible(design):
            return design
