"""Run every text case."""

import pytest

from tests.golden.canonical import canonical
from tests.golden.case import all_cases
from tests.support.promises import optimize_checked


def report_lines(result):
    lines = [f"{name}: fused {count}" for name, count in result.fused.items()]
    for decline in result.report["declined"]:
        where = f" at {decline['node']}" if decline["node"] else ""
        lines.append(
            f"{decline['pass']}: declined{where} ({decline['code']}): {decline['message']}"
        )
    return lines


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
def test_case(program, case):
    model = case.model()
    result = optimize_checked(program, model, case.feeds(model), **case.options)

    expected = case.expected_graph()
    if expected is None:
        assert canonical(result.model.graph) == canonical(model.graph)
        assert result.model == model
    else:
        assert canonical(result.model.graph) == canonical(expected)
        assert result.model != model
    assert sorted(report_lines(result)) == sorted(case.expected_report())
