"""Check a small model, given as text, at every combination of a few sizes."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import onnx

from tests.shapes.claims import Claims, infer
from tests.shapes.observe import Observer
from tests.support.feeds import Given, make_feeds
from tests.support.models import parse
from tests.support.releases import REFUSALS

SIZES = {"B": (1, 3), "past": (0, 1, 4)}
OTHER_SIZES = (1, 2, 3, 4, 5, 8)


def model_of(inputs: str, body: str, opset: int = 21) -> onnx.ModelProto:
    """The outputs of the last node are the model's."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
    model = parse(f"{header} g ({inputs}) => () {{ {body} }}")
    names = filter(None, model.graph.node[-1].output)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return model


def every_size(model: onnx.ModelProto) -> list[Given]:
    dims = (dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim)
    names = sorted({dim.dim_param for dim in dims} - {""})
    choices = product(*(SIZES.get(name, OTHER_SIZES) for name in names))
    return [dict(zip(names, sizes, strict=True)) for sizes in choices]


def check(model: onnx.ModelProto, scratch: Path, given: Sequence[Given] = ()) -> Claims:
    """Sizes at which the model fails prove nothing, but it must run at some."""
    claims = infer(model, scratch)
    observer = Observer(model, claims.shaped())
    runs, refusal = [], None
    for feed in make_feeds(model, given or every_size(model)):
        try:
            runs.append(observer.run(feed))
        except REFUSALS as error:
            refusal = error
    assert runs, refusal
    for run in runs:
        claims.check(run)
    return claims


def check_known(model: onnx.ModelProto, scratch: Path, given: Sequence[Given] = ()) -> None:
    """Only values whose names start with `open` may have a shape that stays unknown."""
    unknown = check(model, scratch, given).open_values()
    assert {name for name in unknown if not name.startswith("open")} == set()


def ints(name: str, *numbers: int) -> str:
    listed = ", ".join(map(str, numbers))
    return f"{name} = Constant<value = int64[{len(numbers)}] {{{listed}}}>()\n"
