"""What inference claims of a model, and whether a real run bears it out."""

import json
import re
import subprocess
from collections import ChainMap
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import onnx

from tests.shapes.observe import Run, Seen
from tests.support.program import BINARY, HANG_TIMEOUT_S

SYMBOL = re.compile(r"\bs\d+")
# Runtimes may round a power or a quotient one step apart, and compute float16 in float32.
ROUNDINGS = 4

# A number, or [expression, lowest, highest].
Integer = int | list[Any]
Sizes = MutableMapping[str, int]


@dataclass
class Claim:
    name: str
    dtype: int
    dims: list[Integer] | None = None
    cells: list[Any] | None = None


@dataclass
class Claims:
    model: onnx.ModelProto
    values: dict[str, Claim] = field(default_factory=dict)

    def shaped(self) -> set[str]:
        return {name for name, claim in self.values.items() if claim.dims is not None}

    def open_values(self) -> set[str]:
        """Those whose type and dims do not all follow from the shapes of the model's inputs."""
        given = set().union(*(_symbols(self.values[v.name]) for v in self.model.graph.input))
        return {
            name
            for name, claim in self.values.items()
            if not claim.dtype or claim.dims is None or not _symbols(claim) <= given
        }

    def check(self, run: Run) -> None:
        sizes: Sizes = {}
        self._check_together(run.outer, sizes)
        # A symbol of a loop's body may stand for another size in each iteration.
        for iteration in run.inner:
            self._check_together(iteration, ChainMap({}, sizes))

    def _check_together(self, values: dict[str, Seen], sizes: Sizes) -> None:
        pairs = [
            (name, *pair)
            for name, seen in values.items()
            if name in self.values
            for pair in _symbolic_integers(self.values[name], seen)
        ]
        for _, (expression, _, _), real in pairs:
            if SYMBOL.fullmatch(expression):
                sizes.setdefault(expression, real)
        for name, (expression, lowest, highest), real in pairs:
            assert lowest <= real <= highest, f"{name}: {real} is outside {lowest}..{highest}"
            claimed = _evaluate(expression, sizes, real)
            assert claimed == real, f"{name}: {expression} is {claimed}, not {real}, at {sizes}"


def infer(model: onnx.ModelProto, scratch: Path, *, optimize: bool = False) -> Claims:
    """With `optimize`, the claims are those that the default passes leave, about their result."""
    source, result = scratch / "claimed.onnx", scratch / "optimized.onnx"
    source.write_bytes(model.SerializeToString())
    command = [BINARY.with_name("shape_claims"), source, *([result] if optimize else [])]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_TIMEOUT_S)
    assert done.returncode == 0, done.stderr
    claims = Claims(onnx.load(result) if optimize else model)
    repeated = set()
    for line in done.stdout.splitlines():
        claim = Claim(**json.loads(line))
        if claims.values.setdefault(claim.name, claim) is not claim:
            repeated.add(claim.name)
    # Sibling subgraphs may use one name for two values.
    claims.values |= {name: Claim(name, 0) for name in repeated}
    return claims


def _symbols(claim: Claim) -> set[str]:
    dims = [dim[0] for dim in claim.dims or [] if isinstance(dim, list)]
    return set(SYMBOL.findall(" ".join(dims)))


def _symbolic_integers(claim: Claim, seen: Seen) -> Iterator[tuple[list[Any], int]]:
    """Checks all that is constant, and pairs each symbolic integer with the real one."""
    if claim.dtype and seen.dtype:
        assert claim.dtype == seen.dtype, f"{claim} has type {seen.dtype}"
    if claim.dims is None:
        return
    assert len(claim.dims) == len(seen.shape), f"{claim} has shape {seen.shape}"
    pairs = list(zip(claim.dims, seen.shape, strict=True))
    if claim.cells is not None and seen.elements is not None:
        elements = seen.elements.ravel()
        if elements.dtype.kind == "f":
            rtol = ROUNDINGS * float(np.finfo(elements.dtype).eps)
            np.testing.assert_allclose(claim.cells, elements, rtol=rtol, err_msg=claim.name)
        else:
            pairs += zip(claim.cells, map(int, elements), strict=True)
    for claimed, real in pairs:
        if isinstance(claimed, list):
            yield claimed, real
        else:
            assert claimed == real, f"{claim} is really {seen}"


def _broadcast(a: int, b: int) -> int:
    return int(np.broadcast_shapes((a,), (b,))[0])


FUNCTIONS = {"div": int.__floordiv__, "broadcast": _broadcast}


@cache
def _compiled(expression: str) -> CodeType:
    return compile(expression, expression, "eval")


def _evaluate(expression: str, sizes: Sizes, real: int) -> int:
    """An expression over a symbol that no value shows must still be the same size everywhere."""
    try:
        return int(eval(_compiled(expression), FUNCTIONS, sizes))
    except NameError:
        return sizes.setdefault(expression, real)
