"""The channels-last operators of diffusion models."""

from collections.abc import Callable

import numpy as np
from onnx import TensorProto, helper

from tests.support.expansion.base import MICROSOFT, Expansion

CHANNELS_FIRST, CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
SPLIT_GELU_WIDTHS = [2560, 5120, 6144, 10240, 12288]
MAX_GROUP_CHANNELS = 512


def _require_float_or_half(e: Expansion) -> None:
    kernels = (TensorProto.FLOAT, TensorProto.FLOAT16)
    e.require(e.float_types.get(e.node.input[0]) in kernels, "X must be float32 or float16")


def _require_vector(e: Expansion, name: str, length: str, role: str) -> None:
    rule = f"{role} must be a vector with one number for each channel"
    e.require_equal(e.rank(name), 1, rule)
    e.require_equal(e.op("Size", name), length, rule)


def _normalize(e: Expansion, x: str, gamma: str, beta: str) -> None:
    """In float32, so that a gamma or beta of another type is refused, as by the kernel."""
    groups, epsilon = e.attributes["groups"], e.attributes.get("epsilon", 1e-5)
    e.require(e.attributes.get("channels_last", 1) == 1, "channels must be last")
    e.require(e.attributes.get("activation") in (0, 1), "activation must be 0 or 1")
    e.require(epsilon >= 0, "epsilon must not be negative")
    channels = e.dim(x, -1)
    _require_float_or_half(e)
    _require_vector(e, gamma, channels, "gamma")
    _require_vector(e, beta, channels, "beta")
    e.require_equal(e.op("Mod", channels, e.constant(2 * groups)), 0, "a group must be even")
    e.require_at_run(
        e.op("Less", channels, e.constant(MAX_GROUP_CHANNELS * groups + 1)), "a group is too large"
    )
    image = e.op("Transpose", e.op("Cast", x, to=TensorProto.FLOAT), perm=CHANNELS_FIRST)
    unit = e.op(
        "InstanceNormalization",
        e.op("Reshape", image, e.constant([0, groups, -1])),
        e.constant(np.ones(groups), np.float32),
        e.constant(np.zeros(groups), np.float32),
        epsilon=epsilon,
    )
    unit = e.op("Transpose", e.op("Reshape", unit, e.op("Shape", image)), perm=CHANNELS_LAST)
    y = e.op("Add", e.op("Mul", unit, gamma), beta)
    if e.attributes["activation"]:
        y = e.op("Mul", y, e.op("Sigmoid", y))
    if e.float_types[e.node.input[0]] == TensorProto.FLOAT16:
        e.op("Cast", y, to=TensorProto.FLOAT16)


def _group_norm(e: Expansion) -> None:
    _normalize(e, *e.inputs(3))


def _skip_group_norm(e: Expansion) -> None:
    x, gamma, beta, skip, bias = e.inputs(5)
    batch, channels = e.dim(x, 0), e.dim(x, -1)
    rule = "skip must have X's shape, [B,1,1,C] or [B,C]"
    e.require_equal(e.op("Abs", e.op("Sub", e.rank(skip), e.constant(3))), 1, rule)
    e.require_equal(e.dim(skip, 0), batch, rule)
    e.require_equal(e.dim(skip, -1), channels, rule)
    is_whole = e.op(
        "And",
        e.op("Equal", e.op("Size", skip), e.op("Size", x)),
        e.op("Equal", e.dim(skip, 1), e.dim(x, 1)),
    )
    is_repeated = e.op("Equal", e.op("Size", skip), e.op("Mul", batch, channels))
    e.require_at_run(e.op("Or", is_whole, is_repeated), rule)
    last = e.op("Gather", e.op("Shape", x), e.constant([-1]))
    by_pixel = e.op("Concat", e.constant([0, -1]), last, axis=0)
    total = e.op("Add", e.op("Reshape", x, by_pixel), e.op("Reshape", skip, by_pixel))
    if bias:
        _require_vector(e, bias, channels, "bias")
        total = e.op("Add", total, bias)
    total = e.op("Reshape", total, e.op("Shape", x))
    for name in filter(None, e.node.output[1:]):
        e.nodes.append(helper.make_node("Identity", [total], [name]))
    _normalize(e, total, gamma, beta)


def _bias_split_gelu(e: Expansion) -> None:
    x, bias = e.inputs(2)
    width = e.dim(x, -1)
    _require_float_or_half(e)
    e.require_equal(e.rank(x), 3, "X must have rank 3")
    _require_vector(e, bias, width, "bias")
    hits = e.op("NonZero", e.op("Equal", width, e.constant(SPLIT_GELU_WIDTHS)))
    e.require_equal(e.op("Size", hits), 1, "the kernel lacks this width")
    half = e.op("Div", e.op("Gather", e.op("Shape", x), e.constant([-1])), e.constant(2))
    total, last = e.op("Add", x, bias), e.constant([-1])
    left = e.op("Slice", total, e.constant([0]), half, last)
    right = e.op("Slice", total, half, e.op("Add", half, half), last)
    e.op("Mul", left, e.op("Gelu", right, domain=MICROSOFT))


def _nhwc_conv(e: Expansion) -> None:
    """The Transposes refuse any rank but 4."""
    x, weight, bias = e.inputs(3)
    _require_float_or_half(e)
    pads = e.attributes.get("pads", [0] * 4)
    is_chosen = e.attributes.get("auto_pad", b"").startswith(b"SAME")
    e.require(pads[:2] == pads[2:] and not is_chosen, "padding must be even")
    x, weight = (e.op("Transpose", name, perm=CHANNELS_FIRST) for name in (x, weight))
    y = e.op("Conv", x, weight, *filter(None, [bias]), **e.attributes)
    e.op("Transpose", y, perm=CHANNELS_LAST)


EXPANSIONS: dict[str, Callable[[Expansion], None]] = {
    "GroupNorm": _group_norm,
    "SkipGroupNorm": _skip_group_norm,
    "BiasSplitGelu": _bias_split_gelu,
    "NhwcConv": _nhwc_conv,
}
