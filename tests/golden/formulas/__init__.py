"""A random spelling of what each rule looks for, by family."""

from tests.golden.formulas import (
    activations,
    attention,
    diffusion,
    functions,
    layout,
    linear,
    norms,
    precision,
    quantized,
    simplification,
)

FORMULAS = (
    activations.FORMULAS
    | attention.FORMULAS
    | diffusion.FORMULAS
    | functions.FORMULAS
    | layout.FORMULAS
    | linear.FORMULAS
    | norms.FORMULAS
    | precision.FORMULAS
    | quantized.FORMULAS
    | simplification.FORMULAS
)
