"""The table of operators agrees with ONNX's own schemas."""

import re

import onnx

from tests.support.program import ROOT

OLDEST_KNOWN_OPSET = 7


def standard_rows():
    """Each row's text, with every version of the operator's schema."""
    table = (ROOT / "optimizer/ops/table.h").read_text()
    history = [each for each in onnx.defs.get_all_schemas_with_history() if not each.domain]
    for name, row in re.findall(r"^OP\((?!MS_)\w+, (\w+),(.*?\))$", table, re.M | re.S):
        schemas = [each for each in history if each.name == name]
        if schemas:
            yield name, row, schemas


def test_an_operator_is_written_only_from_its_first_opset_on():
    wanted, found = {}, {}
    for name, row, schemas in standard_rows():
        first = min(each.since_version for each in schemas)
        if ".written" in row and first > OLDEST_KNOWN_OPSET:
            wanted[name] = [str(first)]
            found[name] = re.findall(r"\.since = (\d+)", row)
    assert "Gelu" in wanted
    assert found == wanted


def test_an_operator_that_draws_numbers_may_vary():
    seeded = {
        name: "TRAIT_MAY_VARY" in row
        for name, row, schemas in standard_rows()
        if any("seed" in each.attributes for each in schemas)
    }
    assert "Dropout" in seeded
    assert [name for name, varies in seeded.items() if not varies] == []
