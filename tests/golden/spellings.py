"""Write a formula in every operand order and grouping, and put the spellings in one model."""

from collections.abc import Iterator, Sequence
from itertools import count, permutations, product

import onnx

from tests.support.models import parse

# A name, or an operator followed by its operands.
Expression = str | tuple["Expression", ...]
Choices = Sequence[Expression]


def apply(op: str, *operands: Choices) -> list[Expression]:
    """The operator on every choice of its operands, in the order given."""
    return [(op, *chosen) for chosen in product(*operands)]


def times(*factors: Choices) -> list[Expression]:
    return _every_tree("Mul", factors)


def plus(*terms: Choices) -> list[Expression]:
    return _every_tree("Add", terms)


def _every_tree(op: str, operands: Sequence[Choices]) -> list[Expression]:
    orders = (order for chosen in product(*operands) for order in permutations(chosen))
    return list(dict.fromkeys(tree for order in orders for tree in _groupings(op, order)))


def _groupings(op: str, operands: Choices) -> Iterator[Expression]:
    if len(operands) == 1:
        yield operands[0]
    for cut in range(1, len(operands)):
        for left, right in product(_groupings(op, operands[:cut]), _groupings(op, operands[cut:])):
            yield (op, left, right)


def model_of(spellings: Choices, dtype: str, constants: str) -> onnx.ModelProto:
    """Spelling i reads its own input `x<i>` wherever it says "x", and gives `y<i>`."""
    indices = range(len(spellings))
    inputs = ", ".join(f"$T[B, S, 4] x{index}" for index in indices)
    outputs = ", ".join(f"$T[B, S, 4] y{index}" for index in indices)
    body = "\n".join(line for index in indices for line in _statements(spellings[index], index))
    text = f"""<ir_version: 8, opset_import: ["" : 17]>
        spellings ({inputs}) => ({outputs}) <{constants}> {{ {body} }}"""
    return parse(text.replace("$T", dtype))


def _statements(spelling: Expression, index: int) -> list[str]:
    lines: list[str] = []
    names: dict[Expression, str] = {"x": f"x{index}"}
    ids = count()

    def name_of(part: Expression) -> str:
        if isinstance(part, str) or part in names:
            return names.get(part, str(part))
        operands = ", ".join(name_of(operand) for operand in part[1:])
        names[part] = f"y{index}" if part is spelling else f"t{index}_{next(ids)}"
        lines.append(f"{names[part]} = {part[0]}({operands})")
        return names[part]

    name_of(spelling)
    return lines
