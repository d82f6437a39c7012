"""Free mixtures of the operators that the simplifying passes rewrite. They follow no formula."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tests.attention.sketch import Sketch

FAR = 2**63 - 1
UNARY = "Relu Neg Abs Tanh Sigmoid Erf Identity Softsign Sin LeakyRelu Softmax Dropout"
NUMBER_TYPES = (np.float32, np.float64, np.float16, np.int64, np.int32, np.int8, np.uint8, np.bool_)


def _operand(s: Sketch, rank: int, side: int | str) -> str:
    """Anything that broadcasts to a cube."""
    dims = [s.any_of(side, 1) for _ in range(s.random.randint(0, rank))]
    fixed = [each for each in dims if isinstance(each, int)]
    if s.any_of(True, False, False):
        return s.constant(np.full([1] * len(dims), s.any_of(0, 1, 1, -1, 0.5)))
    return s.weight(*fixed) if fixed == dims and s.any_of(True, False) else s.input(dims)


def cubes(s: Sketch) -> str:
    """Every axis has one length, so that any permutation fits any other."""
    rank = s.any_of(2, 3, 3, 4)
    side: int | str = 3 if s.any_of(True, True, False) else "S"
    order = s.random.sample(range(rank), rank)
    back = np.argsort(order).tolist()
    made = [s.transpose(s.input([side] * rank), *order) for _ in range(s.any_of(1, 2))]
    for _ in range(s.random.randint(2, 7)):
        x, y, axis = made[-1], s.any_of(*made), s.random.randrange(-rank, rank)
        kind = s.any_of("turn", "unary", "binary", "operand", "operand", "other")
        if kind == "turn":
            x = s.transpose(x, *s.any_of(order, back, s.random.sample(range(rank), rank)))
        elif kind == "unary":
            x = s.op(s.any_of(*UNARY.split()), x)
        elif kind == "other":
            x = _cube_step(s, x, y, axis, _operand(s, rank, side))
        else:
            y = y if kind == "binary" else _operand(s, rank, side)
            x = s.combine(s.any_of("Add", "Sub", "Mul", "Max", "Min", "Sum", "Mean"), x, y)
        made.append(x)
    x = made[-1]
    if s.any_of(True, False, False):
        x = s.op("Concat", x, s.any_of(*made), axis=s.random.randrange(-rank, rank))
    return s.transpose(x, *back)


def _cube_step(s: Sketch, x: str, y: str, axis: int, operand: str) -> str:
    steps: list[Callable[[], str]] = [
        lambda: s.where(s.test("Less", y, operand), x, s.any_of(y, operand)),
        lambda: s.op("PRelu", x, operand),
        lambda: s.op("Clip", x, s.any_of("", s.constant(-1)), s.constant(1)),
        lambda: s.op("Sub", x, s.with_axes("ReduceMean", y, [axis])),
        lambda: s.op("MatMul", x, y),
        lambda: s.op("Reshape", x, s.op("Shape", y, dtype=np.int64)),
        lambda: s.op("Expand", operand, s.op("Shape", x, dtype=np.int64)),
        lambda: s.slice(x, axis, -1, -FAR, -1),
        lambda: s.op("CumSum", x, s.ints(axis)),
        lambda: s.cast(s.cast(x, s.any_of(np.float64, np.int32, np.bool_)), np.float32),
    ]
    return s.any_of(*steps)()


def products(s: Sketch) -> str:
    side: int | str = 4 if s.any_of(True, True, False) else "S"

    def factor(x: str) -> str:
        return s.op("Transpose", x, perm=s.any_of(None, [1, 0])) if s.any_of(True, False) else x

    x = s.input([side, side])
    for _ in range(s.any_of(1, 2)):
        y = s.weight(4, 4) if side == 4 and s.any_of(True, False) else s.input([side, side])
        pair = s.random.sample([factor(x), factor(y)], 2)
        if s.any_of(True, False):
            x = s.op("MatMul", *pair)
        else:
            scales = {name: s.any_of(None, 1.0, 0.5, 0.0) for name in ("alpha", "beta")}
            turns = {name: s.any_of(None, 0, 1) for name in ("transA", "transB")}
            addend = [_operand(s, 2, side) for _ in range(s.any_of(0, 0, 1))]
            x = s.op("Gemm", *pair, *addend, **scales, **turns)
        for _ in range(s.any_of(0, 1, 1, 2)):
            x = s.combine(s.any_of("Add", "Add", "Sub", "Mul"), x, _operand(s, 2, side))
    return x


def cuts(s: Sketch) -> str:
    """Slices, Concats and changes of dims, one after another."""
    x = s.input(s.any_of(["B", "S", 8], [5, 6, 8], ["B", 1, 8]))
    for _ in range(s.random.randint(2, 5)):
        axis, kind = s.random.randrange(-3, 3), s.any_of("slice", "slice", "concat", "dims")
        if kind == "slice":
            start = s.any_of(0, 0, 1, 2, -1, -2, -5, -FAR)
            end = s.any_of(FAR, FAR, 2**31 - 1, 9, 5, 3, -1)
            step = s.any_of(1, 1, 1, 2, 3, -1, -2)
            x = s.slice(x, axis, *((start, end) if step > 0 else (min(end, 99), start)), step)
        elif kind == "concat":
            x = s.op("Concat", *s.any_of([x], [x, x], [s.op("Neg", x), x]), axis=axis)
        else:
            at = s.random.randrange(-4, 4)
            x = s.with_axes("Squeeze", s.unsqueeze(x, at), [s.any_of(at, at % 4)])
    return x


def _literal(s: Sketch, dtype: Any) -> str:
    dims = s.any_of([], [1], [3], [2, 1], [2, 3])
    numbers = [0, 1, 1, 2, 3, 7, 100, -1, -2, -5, 0.5, 2.5, -1.5]
    values = np.reshape(s.random.choices(numbers, k=int(np.prod(dims))), dims)
    return s.constant(np.abs(values) if dtype == np.uint8 else values, dtype)


def _constant_step(s: Sketch, x: str) -> str:
    dtype = s.types[x]
    y = _literal(s, dtype)
    if dtype == np.bool_:
        return s.op(s.any_of("And", "Or", "Xor"), x, y) if s.any_of(0, 1) else s.op("Not", x)
    if dtype.itemsize == 1:  # Few kernels take bytes.
        return s.cast(x, s.any_of(np.int32, np.float32))
    is_float = dtype.kind == "f"
    divisor = s.constant(s.any_of(2, -2, 3, -3, [4]), dtype)
    unary = ["Neg", "Abs", "Sign", *["Floor", "Ceil", "Round", "Relu"] * is_float]
    steps: list[Callable[[], str]] = [
        lambda: s.combine(s.any_of("Add", "Sub", "Mul", "Min", "Max"), x, y),
        lambda: s.op("Div", x, divisor),
        lambda: s.op("Mod", x, divisor, fmod=1 if is_float else s.any_of(0, 1)),
        lambda: s.op("Pow", x, s.constant(s.any_of(0, 1, 2), dtype)),
        lambda: s.op(s.any_of(*unary), x),
        lambda: s.test(s.any_of("Equal", "Less", "Greater"), x, y),
        lambda: s.where(_literal(s, np.bool_), x, y),
        lambda: s.op("Expand", x, s.ints(s.any_of([1], [2, 1], [1, 1, 3]))),
        lambda: s.op(s.any_of("ReduceSum", "ReduceMax", "ReduceMin"), x, keepdims=s.any_of(0, 1)),
        lambda: s.op("Clip", x, s.constant(-1, dtype), s.constant(2, dtype)),
    ]
    return s.any_of(*steps)()


def constants(s: Sketch) -> str:
    """Arithmetic and Casts in many types, on literals or on a dim."""
    data = s.input(["B", "S", 2, 3])
    x = _literal(s, s.any_of(*NUMBER_TYPES))
    if s.any_of(True, False, False):
        x = s.dim(data, s.any_of(0, 1, 2))
    for _ in range(s.random.randint(2, 6)):
        if s.any_of(True, False, False):
            # A float outside an integer's range has no defined Cast.
            wide = [each for each in NUMBER_TYPES if each not in (np.int8, np.uint8)]
            dtype = s.any_of(*(wide if s.types[x].kind == "f" else NUMBER_TYPES))
            # The runtime skips the rounding to float16, which an exact integer would show.
            x = s.cast(x, np.float32 if s.types[x] == np.float16 and dtype != np.float64 else dtype)
        else:
            x = _constant_step(s, x)
    if s.any_of(True, False):
        s.output(s.op("Identity", x))
    return s.combine(s.any_of("Add", "Mul"), data, s.cast(x, np.float32))


def convolutions(s: Sketch) -> str:
    """With any attributes, and with operands that are per channel or only look so."""
    op_type, groups = s.any_of("Conv", "Conv", "ConvTranspose"), s.any_of(1, 2, 4)
    x = s.input(["B", 4, 4, 4])
    if s.any_of(True, False):
        widths = [0, 0, *s.random.choices([0, 1, 2], k=2), 0, 0, *s.random.choices([0, 1], k=2)]
        x = s.op("Pad", x, s.ints(widths), mode=s.any_of(None, None, "constant", "reflect"))
    paddings: list[dict[str, Any]] = [{}, {"pads": s.random.choices([0, 1], k=4)}]
    paddings += [{"auto_pad": s.any_of("VALID", "SAME_UPPER", "SAME_LOWER", "NOTSET")}]
    attributes = s.any_of(*paddings) | {"strides": s.any_of(None, None, [2, 1])}
    attributes["dilations"] = s.any_of(None, None, None, [1, 2])
    if op_type == "ConvTranspose" and attributes["strides"]:
        attributes["output_padding"] = s.any_of(None, [1, 0])
    weight = s.weight(4, 4 // groups, *s.any_of((1, 1), (1, 1), (2, 2), (3, 1)))
    bias = [s.weight(4) for _ in range(s.any_of(0, 1))]
    for _ in range(s.any_of(1, 1, 2)):
        x = s.op(op_type, x, weight, *bias, group=groups, **attributes)
        for _ in range(s.any_of(0, 1, 2)):
            if s.any_of(True, False, False):
                statistics = [s.weight(4) for _ in range(3)] + [s.constant([0.5, 1, 2, 3])]
                x = s.op("BatchNormalization", x, *statistics, epsilon=s.any_of(None, 0.5))
            else:
                dims = s.any_of([4, 1, 1], [4, 1, 1], [1, 4, 1, 1], [], [4], [4, 1])
                x = s.combine(s.any_of("Add", "Sub", "Mul"), x, s.weight(*dims))
    return x


def residuals(s: Sketch) -> str:
    """Sums, norms over any axes and GELUs, on equal dims, so that a misplaced operand fits."""
    rank = s.any_of(2, 3, 3, 3, 4)
    made = [s.input([4] * rank) for _ in range(2)]
    for _ in range(s.any_of(1, 2)):
        x = s.op("MatMul", made[-1], s.weight(4, 4)) if s.any_of(True, False) else made[-1]
        terms = [s.any_of(*made[:-1]), s.weight(4), _operand(s, rank, 4)]
        x = s.combine("Add", x, *s.random.sample(terms, s.any_of(1, 2, 2, 3)))
        made += [x, _norm(s, x, s.any_of(1, 1, 1, 2))]
        if s.any_of(True, False, False):
            made.append(s.op(s.any_of("ms.Gelu", "ms.FastGelu"), made[-1]))
    return made[-1]


def _norm(s: Sketch, x: str, count: int) -> str:
    axes = s.random.sample(range(-count, 0), count)
    wide = s.any_of(np.float32, np.float32, np.float64)
    x = s.cast(x, wide) if s.any_of(True, False) or wide == np.float64 else x
    if s.any_of(True, False):
        x = s.op("Sub", x, s.with_axes("ReduceMean", x, axes))
    variance = s.with_axes("ReduceMean", s.op("Mul", x, x), axes)
    x = s.op("Div", x, s.op("Sqrt", s.combine("Add", variance, s.like(x, s.any_of(0.01, [0.1])))))
    x = s.cast(x, np.float32) if s.any_of(True, False) or wide == np.float64 else x
    for op_type in s.any_of([], ["Mul"], ["Mul", "Add"], ["Mul", "Add"], ["Add", "Mul"]):
        x = s.combine(op_type, x, s.weight(*s.any_of([4] * count, [4] * count, [4], [4, 1])))
    return x


SOUPS = (cubes, cubes, products, cuts, constants, constants, convolutions, residuals, residuals)
