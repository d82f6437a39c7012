"""Formulas that local functions hide."""

from onnx import helper

from tests.golden.draft import Draft
from tests.golden.formulas.formula import Formula


def called_silu(d: Draft) -> str:
    x = d.input(["B", 8])
    gate = helper.make_node(d.unless("Sigmoid", "Tanh"), ["a"], ["b"])
    imports = [helper.make_opsetid("", d.opset)]
    d.functions.append(helper.make_function("local", "Gate", ["a"], ["b"], [gate], imports))
    return d.combine("Mul", x, d.op("local.Gate", x))


FORMULAS = {"called_silu": Formula("inline_functions,quick_gelu", called_silu, "QuickGelu")}
