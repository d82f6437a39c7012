"""The stand-ins for the int8 kernels refuse what those refuse."""

import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument

from tests.golden.case import all_cases
from tests.golden.test_expansion import HEADER
from tests.support.expansion import ContractError
from tests.support.feeds import make_feeds
from tests.support.models import parse
from tests.support.runtime import run

ATTENTION, NORM = "qordered_attention/no_mask", "qordered_layer_norm/bias"


def fused_text(name):
    return next(case.sections["expect"] for case in all_cases() if case.name == name)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (ATTENTION, "order_weight = 0", "order_weight = 1", "only the weights are column-major"),
        (ATTENTION, "num_heads = 1", "num_heads = 2", "head size must divide by 16"),
        (ATTENTION, "num_heads = 1", "num_heads = 1, unidirectional = 1", "is ignored"),
        (ATTENTION, "[16, 16, 16]", "[16, 16, 32]", "three equal hidden sizes"),
        (ATTENTION, "sa, mask)", "sa)", "the mask is always read"),
        (ATTENTION, "{2, 16}", "{1, 16}", "the mask must be"),
        (ATTENTION, "b, b, b", 'b, "", b', "bias must be a constant"),
        (NORM, "B,S,4", "S,4", "X must have rank 3"),
        (NORM, "axis = -1", "axis = 1", "the axis must be the last"),
        (NORM, "order_Y = 1", "order_Y = 0", "must be row-major"),
        ("qordered_gelu/runtime", "order_Y = 1", "order_Y = 0", "orders must be equal"),
    ],
)
def test_a_broken_contract_is_refused(name, old, new, message):
    model = parse(HEADER + fused_text(name).replace(old, new))
    with pytest.raises((ContractError, Fail, InvalidArgument), match=message):
        run(model, make_feeds(model)[:1])


@pytest.mark.parametrize(("length", "message"), [(24, "divide by 16"), (2064, "at most 2048")])
def test_a_length_that_the_kernel_lacks_is_refused(length, message):
    fused = fused_text(ATTENTION).replace("[2,16,", f"[2,{length},")
    model = parse(HEADER + fused.replace("{2, 16}", f"{{2, {length}}}"))
    with pytest.raises(InvalidArgument, match=message):
        run(model, make_feeds(model)[:1])
