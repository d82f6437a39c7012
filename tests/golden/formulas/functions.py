from tests.golden.formulas.formula import Formula

FORMULAS: dict[str, Formula] = {}
