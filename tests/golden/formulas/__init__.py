"""A random spelling of what each rule looks for, by family."""

from tests.golden.formulas import core, diffusion, functions, linear, precision, quantized

FORMULAS = (
    core.FORMULAS
    | diffusion.FORMULAS
    | functions.FORMULAS
    | linear.FORMULAS
    | precision.FORMULAS
    | quantized.FORMULAS
)
