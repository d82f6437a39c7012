"""A random spelling of what each rule looks for. Each function returns the formula's result."""

from collections.abc import Callable
from functools import partial
from math import pi, sqrt

import numpy as np
from onnx import TensorProto, helper

from tests.golden.draft import Dims, Draft
from tests.golden.formulas.formula import Formula

WIDTH = 8
TOKENS: Dims = ("B", "S", WIDTH)


def vector(d: Draft) -> str:
    """One number for each element of the last axis."""
    return d.weight(*d.unless(d.any_of([WIDTH], [1, WIDTH]), [1], [1, 1, 1, 1, WIDTH]))


def scaled(d: Draft, factor: float, *operands: str) -> str:
    if d.any_of(True, False):
        return d.combine("Mul", d.number(factor), *operands)
    return d.op("Div", d.combine("Mul", *operands), d.number(1 / factor))


def power(d: Draft, x: str, exponent: int) -> str:
    exponent = d.unless(exponent, exponent + 2)
    if d.any_of(True, False):
        return d.op("Pow", x, d.constant(exponent))
    return d.combine("Mul", *[x] * exponent)


def same(d: Draft, x: str) -> str:
    """A further use of x."""
    return d.op("Abs", x) if d.unless(False, True) else x


def erf_curve(d: Draft, x: str) -> str:
    return d.op(d.unless("Erf", "Tanh"), scaled(d, sqrt(0.5), same(d, x)))


def tanh_curve(d: Draft, x: str) -> str:
    scale, cubic = sqrt(2 / pi), 0.044715
    form = d.any_of("nested", "factored", "expanded")
    if form == "nested":
        inner = scaled(d, scale, d.combine("Add", same(d, x), scaled(d, cubic, power(d, x, 3))))
    elif form == "factored":
        rest = d.combine("Add", d.number(1), scaled(d, cubic, power(d, x, 2)))
        inner = scaled(d, scale, same(d, x), rest)
    else:
        inner = d.combine("Add", scaled(d, scale, x), scaled(d, scale * cubic, power(d, x, 3)))
    return d.op(d.unless("Tanh", "Erf"), inner)


def gelu_factored(curve: Callable[[Draft, str], str], d: Draft) -> str:
    x = d.input(TOKENS)
    gate = d.combine(d.unless("Add", "Sub"), d.number(1), curve(d, x))
    if d.unless(False, True):
        return d.combine("Mul", d.weight(WIDTH), x, gate)
    return scaled(d, 0.5, x, gate)


def gelu_multiplied_out(curve: Callable[[Draft, str], str], d: Draft) -> str:
    x = d.input(TOKENS)
    return d.combine("Add", scaled(d, 0.5, x), scaled(d, 0.5, same(d, x), curve(d, x)))


def quick_gelu(d: Draft) -> str:
    x = d.input(TOKENS)
    inner = scaled(d, d.any_of(1.702, 1.0, -0.5), same(d, x))
    if d.unless(False, True):
        inner = d.combine(d.any_of("Mul", "Add"), inner, d.weight(WIDTH))
    return d.combine("Mul", x, d.op("Sigmoid", inner))


def biased(d: Draft, dims: Dims = TOKENS) -> str:
    x = d.input(d.unless(dims, [*dims[:-1], 1]))
    return d.combine(d.unless("Add", "Sub"), x, d.weight(*d.unless([WIDTH], [1, 1, WIDTH])))


def bias_gelu(op_type: str, d: Draft) -> str:
    x = d.input(d.unless(TOKENS, ["B", "S", 1]))
    return d.op(op_type, d.combine(d.unless("Add", "Sub"), x, vector(d)))


def gelu_approximation(d: Draft) -> str:
    op_type = d.any_of("ms.Gelu", "ms.BiasGelu", "Gelu" if d.opset >= 20 else "ms.Gelu")
    if op_type == "ms.BiasGelu":
        return d.op(op_type, d.input(TOKENS), d.weight(WIDTH))
    return d.op(op_type, d.input(d.any_of(TOKENS, [WIDTH * 4])))


def gemm_fast_gelu(d: Draft) -> str:
    x = d.input(d.unless(d.any_of(["B", "S", 3], ["S", 3]), [3]))
    product = d.op("MatMul", x, d.weight(*d.unless([3, WIDTH], [1, 1, 3, WIDTH])))
    if d.unless(False, True):
        return d.op("ms.Gelu", product)
    return d.op("ms.FastGelu", product, *[d.weight(WIDTH) for _ in range(d.any_of(0, 1))])


def mean(d: Draft, x: str) -> str:
    return d.with_axes("ReduceMean", x, d.unless(d.any_of([-1], [2]), [1], [1, 2]))


def deviation(d: Draft, x: str) -> str:
    variance = mean(d, power(d, x, 2))
    epsilon = d.constant(d.any_of(1e-5, 0.01, 0.5))
    if d.unless(False, True):
        return d.combine("Add", d.op("Sqrt", variance), epsilon)
    return d.op("Sqrt", d.combine("Add", variance, epsilon))


def inverse(d: Draft, x: str) -> str:
    return d.op("Reciprocal", x) if d.any_of(True, False) else d.op("Div", d.number(1), x)


def norm(centred: bool, parameters: int, d: Draft) -> str:
    x = d.input(TOKENS)
    if centred:
        x = d.op(d.unless("Sub", "Add"), x, mean(d, same(d, x)))
    root = deviation(d, x)
    factors = [d.op("Div", x, root)] if d.any_of(True, False) else [x, inverse(d, root)]
    y = d.combine("Mul", *factors, *([vector(d)] if parameters else []))
    return d.combine("Add", y, vector(d)) if parameters == 2 else y


def keras_norm(d: Draft) -> str:
    x = d.input(TOKENS)
    centre = mean(d, x)
    scale = d.combine("Mul", inverse(d, deviation(d, d.op("Sub", x, centre))), vector(d))
    shift = d.op(d.unless("Sub", "Add"), vector(d), d.combine("Mul", centre, scale))
    return d.combine("Add", d.combine("Mul", same(d, x), scale), shift)


def skip_norm(op_type: str, d: Draft) -> str:
    d.opset = 23 if op_type == "RMSNormalization" else 17
    x = d.input(d.unless(TOKENS, [1, *TOKENS], ["B", 1, WIDTH]))
    fitting: Dims = d.any_of(TOKENS, TOKENS[1:], [1, *TOKENS[1:]])
    skip = d.input(d.unless(fitting, ("B", 1, WIDTH), (1, 1, WIDTH), ("B", "S", 1)))
    total = d.combine(d.unless("Add", "Sub"), x, skip)
    if d.any_of(True, False):
        d.output(total)
    count = d.any_of(1, 2) if op_type == "LayerNormalization" else 1
    parameters = [d.weight(d.unless(WIDTH, 1)) for _ in range(count)]
    axis = d.unless(d.any_of(-1, 2), 1)
    return d.op(op_type, total, *parameters, axis=axis, epsilon=d.any_of(1e-5, 0.5))


def bias_skip_norm(slot: int, op_type: str, d: Draft) -> str:
    operands = [d.input(TOKENS), d.input(TOKENS)]
    operands[slot] = biased(d, d.any_of(TOKENS, TOKENS[slot:]))
    operands[1 - slot] = d.unless(operands[1 - slot], operands[slot])
    most = 2 if op_type == "ms.SkipLayerNormalization" else 1
    count = d.unless(d.any_of(1, most), most + 1)
    return d.op(op_type, *operands, *[d.weight(WIDTH) for _ in range(count)], epsilon=0.01)


def transposes(across_cast: bool, d: Draft) -> str:
    rank = d.any_of(2, 3, 4)

    def transpose(x: str) -> str:
        return d.op("Transpose", x, perm=d.any_of(None, *[d.random.sample(range(rank), rank)] * 3))

    dims: Dims = ("B", "S", 4, 4)
    x = transpose(d.input(dims[:rank]))
    if d.unless(False, True):
        x = d.op("Softmax", x)
    return transpose(d.cast(x, d.any_of(np.int32, np.float64)) if across_cast else x)


def embedding_before_group_norm(steps: int, d: Draft) -> str:
    """All sizes are equal, so that every misplaced axis still gives a valid model."""
    d.opset = d.any_of(11, 13, 18)
    x = d.op("Gemm", d.input([4, 3]), d.weight(3, 4))
    if steps == 1:
        x = d.with_axes("Unsqueeze", x, d.unless(d.any_of([2, 3], [-1, -2]), [0, 3], [1, 3]))
    else:
        x = d.with_axes("Unsqueeze", x, d.unless(d.any_of([2], [-1]), [0], [1]))
        x = d.with_axes("Unsqueeze", x, d.unless(d.any_of([2], [3], [-1]), [0], [1]))
    total = d.combine("Add", x, d.input([4, 4, 4, 4]))
    last = d.op("Transpose", total, perm=d.unless([0, 2, 3, 1], [0, 3, 1, 2], [1, 2, 3, 0]))
    return d.op("ms.GroupNorm", last, d.weight(4), d.weight(4), groups=2, activation=d.any_of(0, 1))


def quantization(d: Draft, op_type: str, x: str, scale: float | list[float], axis: int = -1) -> str:
    """Scales are powers of two, so that no sum is rounded and results can be compared exactly."""
    scales = d.unless(np.array(scale), np.array(scale) * 2, np.resize([0.25, 0.5], WIDTH))
    zero = np.full(scales.shape, d.unless(0, 3))
    dtype = np.int8 if op_type == "QuantizeLinear" else np.float32
    return d.op(op_type, x, d.constant(scales), d.constant(zero, np.int8), axis=axis, dtype=dtype)


def int8_weight(d: Draft) -> str:
    values = [[d.random.randint(-8, 8) for _ in range(WIDTH)] for _ in range(WIDTH)]
    per_column = [d.any_of(0.125, 0.25) for _ in range(WIDTH)]
    scale = per_column if d.any_of(True, False) else 0.125
    x = d.constant(values, np.int8)
    if d.any_of(True, False):
        x = d.op("Transpose", quantization(d, "DequantizeLinear", x, scale, d.unless(0, 1)))
        if d.any_of(True, False):
            return x
        x = quantization(d, "QuantizeLinear", x, scale)
    return quantization(d, "DequantizeLinear", x, scale, d.unless(1, 0))


def qordered_matmul(with_bias: bool, with_residual: bool, d: Draft) -> str:
    a = quantization(d, "DequantizeLinear", d.input(TOKENS, np.int8), 0.0625)
    if d.any_of(True, False):
        a = d.op("Reshape", a, d.ints([0, -1, WIDTH]))
    if d.unless(False, True):
        a = d.with_axes("Unsqueeze", a, [0])
    terms = [d.op("MatMul", a, int8_weight(d))]
    if with_bias:
        terms.append(d.constant(np.arange(d.unless(WIDTH, 1)) - 2))
    if with_residual:
        dims: Dims = d.unless(d.any_of(TOKENS, [1, *TOKENS[1:]]), ["B", 1, WIDTH], [1, *TOKENS])
        terms.append(quantization(d, "DequantizeLinear", d.input(dims, np.int8), 0.125))
    return quantization(d, "QuantizeLinear", d.combine(d.unless("Add", "Sub"), *terms), 0.5)


def idle_nodes(d: Draft) -> str:
    x = d.input(TOKENS)
    x = d.cast(d.cast(x, d.unless(d.any_of(np.float32, np.float64), np.int32)), np.float32)
    d.op("Exp", x)
    return d.op("Relu", d.op(d.any_of("Identity", "Dropout"), x))


def repeated_work(d: Draft) -> str:
    x, other = d.input(TOKENS), d.input(TOKENS)
    op_type = d.unless(d.any_of("Add", "Mul"), "Sub")
    twins = (d.op(op_type, x, other), d.op(op_type, *d.any_of((x, other), (other, x))))
    return d.op("Max", *(d.op("Softmax", twin, axis=d.unless(-1, 1)) for twin in twins))


def neutral_operand(d: Draft) -> str:
    op_type, value = d.any_of(("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1))
    operands = [d.input(TOKENS), d.number(value)]
    if d.unless(op_type in ("Add", "Mul") and d.any_of(True, False), True):
        operands.reverse()
    return d.op("Relu", d.op(op_type, *operands))


def constant_operand(d: Draft) -> str:
    weight = d.op("Reshape", d.weight(1000 * WIDTH), d.ints(d.any_of([WIDTH, -1], [WIDTH, 1000])))
    factor = d.op("Sqrt", d.op("Abs", scaled(d, 3, d.number(5))))
    return d.op("MatMul", d.combine("Mul", d.input(TOKENS), factor), weight)


def decided_if(d: Draft) -> str:
    x = d.input(TOKENS)
    dim = d.op("Gather", d.op("Shape", x, dtype=np.int64), d.ints(d.unless(d.any_of(2, -1), 0, 1)))
    is_less = d.op("Less", dim, d.ints(d.unless(WIDTH + 1, 3)), dtype=np.bool_)
    result = helper.make_tensor_value_info("r", TensorProto.FLOAT, None)
    branches = {
        name: helper.make_graph([helper.make_node(op_type, [x], ["r"])], name, [], [result])
        for name, op_type in (("then_branch", "Relu"), ("else_branch", "Neg"))
    }
    return d.op("If", is_less, dtype=np.float32, **branches)


def split_heads(d: Draft) -> str:
    x = d.input(TOKENS)
    shape = d.op("Shape", x, dtype=np.int64)
    axes = d.unless(d.any_of((0, 1), (-3, -2)), (1, 0))
    dims = [d.with_axes("Unsqueeze", d.op("Gather", shape, d.ints(i)), [0]) for i in axes]
    return d.op("Reshape", x, d.op("Concat", *dims, d.ints([2, d.any_of(4, -1)]), axis=0))


def attention(d: Draft) -> str:
    """All of a head's dims are equal, so that every misplaced axis still gives a valid model."""
    q, k, v = (d.input(["B", 4, 4, 4]) for _ in range(3))
    k = d.op("Transpose", k, perm=d.unless([0, 1, 3, 2], [0, 2, 3, 1], [0, 3, 1, 2]))
    scores = scaled(d, 0.5, d.op("MatMul", q, k))
    scores = d.combine(d.unless("Add", "Mul"), scores, d.input(["B", 1, 4, 4]))
    p = d.op(
        "Softmax", d.op("Tanh", scores) if d.unless(False, True) else scores, axis=d.unless(-1, 2)
    )
    return d.op("MatMul", *d.unless((p, v), (v, p), (p, p)))


def rotary(d: Draft) -> str:
    x = d.input(TOKENS)
    a, b = (
        d.op("Slice", same(d, x), d.ints([start]), d.ints([start + WIDTH // 2]), d.ints([-1]))
        for start in (d.unless(0, 1), d.unless(WIDTH // 2, 0))
    )
    cos, sin = (d.input(["S", WIDTH // 2]) for _ in range(2))
    low = d.op(d.unless("Sub", "Add"), d.combine("Mul", a, cos), d.combine("Mul", b, sin))
    high = d.combine("Add", d.combine("Mul", b, d.unless(cos, sin)), d.combine("Mul", a, sin))
    return d.op("Concat", low, high, axis=d.unless(d.any_of(-1, 2), 1))


def embedding_norm(tables: int, d: Draft) -> str:
    d.opset = 17
    rows = []
    for _ in range(tables):
        ids = d.input(d.unless(["B", "S"], ["B", 1], ["S"]), np.int32)
        ids = d.op("Neg", ids) if d.unless(False, True) else ids
        rows.append(d.op("Gather", d.weight(4, d.unless(WIDTH, 1)), ids))
    total = d.combine("Add", *rows)
    return d.op(NORM, total, d.weight(WIDTH), d.weight(WIDTH), axis=d.unless(-1, 1), epsilon=0.01)


def grid(d: Draft) -> str:
    """x[i, j] for every i and j."""
    x = d.input(["S", "S"])
    length = d.op("Gather", d.op("Shape", x, dtype=np.int64), d.ints(0))
    steps = d.op("Range", d.ints(0), length, d.ints(1))
    columns = d.op("Neg", steps) if d.unless(False, True) else steps
    shape = d.op("Concat", d.op("Shape", x, dtype=np.int64), d.ints([1]), axis=0)
    axes = d.unless(([1, 2], [0, 2]), ([0, 2], [1, 2]), ([1, 2], [1, 2]))
    parts = [
        d.op("Expand", d.with_axes("Unsqueeze", each, where), shape)
        for each, where in zip((steps, columns), axes, strict=True)
    ]
    return d.op("Relu", d.op("GatherND", x, d.op("Concat", *parts, axis=-1)))


SKIP, SKIP_RMS = "SkipLayerNormalization", "SkipSimplifiedLayerNormalization"
NORM, RMS = "LayerNormalization", "SimplifiedLayerNormalization"

FORMULAS = {
    "gelu": Formula("gelu", partial(gelu_factored, erf_curve), "Gelu"),
    "gelu_multiplied_out": Formula("gelu", partial(gelu_multiplied_out, erf_curve), "Gelu"),
    "fast_gelu": Formula("fast_gelu", partial(gelu_factored, tanh_curve), "FastGelu"),
    "fast_gelu_multiplied_out": Formula(
        "fast_gelu", partial(gelu_multiplied_out, tanh_curve), "FastGelu"
    ),
    "quick_gelu": Formula("quick_gelu", quick_gelu, "QuickGelu"),
    "bias_gelu": Formula("bias_gelu", partial(bias_gelu, "ms.Gelu"), "BiasGelu"),
    "bias_fast_gelu": Formula("bias_gelu", partial(bias_gelu, "ms.FastGelu"), "FastGelu"),
    "gelu_approximation": Formula("gelu_approximation", gelu_approximation, "FastGelu"),
    "gemm_fast_gelu": Formula("gemm_fast_gelu", gemm_fast_gelu, "GemmFastGelu", "rocm"),
    **{f"layer_norm_{n}": Formula("layer_norm", partial(norm, True, n), NORM) for n in range(3)},
    "keras_norm": Formula("layer_norm", keras_norm, NORM),
    **{f"rms_norm_{n}": Formula("rms_norm", partial(norm, False, n), RMS) for n in range(2)},
    **{
        f"skip_{op}": Formula("skip_layer_norm", partial(skip_norm, op), fused)
        for op, fused in ((NORM, SKIP), (RMS, SKIP_RMS), ("RMSNormalization", SKIP_RMS))
    },
    **{
        f"bias_{op}_{slot}": Formula(
            "bias_skip_layer_norm", partial(bias_skip_norm, slot, f"ms.{op}"), op
        )
        for op in (SKIP, SKIP_RMS)
        for slot in (0, 1)
    },
    "transposes": Formula("transpose", partial(transposes, False), "Transpose? Identity?"),
    "transposes_across_cast": Formula("transpose", partial(transposes, True), "Cast Transpose?"),
    **{
        f"insert_transpose_{steps}": Formula(
            "insert_transpose",
            partial(embedding_before_group_norm, steps),
            "Gemm Unsqueeze Transpose Add Transpose GroupNorm",
            "cuda",
        )
        for steps in (1, 2)
    },
    **{
        f"qordered_matmul{'_bias' * bias}{'_residual' * residual}": Formula(
            "qordered_matmul",
            partial(qordered_matmul, bias, residual),
            "Reshape? QOrderedMatMul",
            "cuda",
        )
        for bias in (False, True)
        for residual in (False, True)
    },
    "idle_nodes": Formula("cleanup", idle_nodes, "Relu"),
    "repeated_work": Formula("cleanup", repeated_work, "Add? Mul? Softmax Max"),
    "neutral_operand": Formula("constant_fold", neutral_operand, "Relu"),
    "constant_operand": Formula("constant_fold", constant_operand, "Mul MatMul"),
    "decided_if": Formula("shape_fold", decided_if, "Relu"),
    "split_heads": Formula("shape_fold", split_heads, "Reshape"),
    "grid": Formula("shape_fold", grid, "Relu"),
    "attention": Formula("attention", attention, "MultiHeadAttention" + " Transpose? Reshape?" * 4),
    "rotary": Formula("rotary_embedding", rotary, "RotaryEmbedding Reshape? Reshape?"),
    **{
        f"embedding_norm_{n}": Formula(
            "embed_layer_norm", partial(embedding_norm, n), "EmbedLayerNormalization"
        )
        for n in (2, 3)
    },
}
