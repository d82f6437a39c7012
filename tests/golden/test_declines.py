"""Every reason that the core can give for declining is pinned by a case."""

import re

from tests.attention.test_operators import KERNEL_LINE
from tests.format.test_kept_data import UNSENT_LINE
from tests.golden.case import all_cases
from tests.golden.test_float16_io import PORT_LINES
from tests.quantize.test_reasons import REPORT_LINES
from tests.support.program import ROOT

CHECKER_LINE = "(target): the result must pass onnx.checker, which refuses an operator"
ATTRIBUTE_LINE = "(constant): alpha is 1e+60, which is no finite float32"
CALL = re.compile(r'\bdecline\([^;"]*?((?:"(?:[^"\\]|\\.)*"\s*)+)')
WIDTH_MACRO = re.compile(r"\bPRI[dux]\d+")
CONVERSION = re.compile(r"%[-+ #\d.*]*[hlzjt]*[a-z]")


def reason_formats():
    for path in sorted((ROOT / "optimizer").rglob("*.c")):
        source = WIDTH_MACRO.sub('"d"', path.read_text())
        for literals in CALL.findall(source):
            yield path.name, "".join(re.findall(r'"((?:[^"\\]|\\.)*)"', literals))


def is_expected(reason_format, lines):
    pattern = ".+".join(map(re.escape, CONVERSION.split(reason_format)))
    return any(re.search(rf"\): {pattern}$", line) for line in lines)


def test_every_decline_has_a_case():
    lines = {line for case in all_cases() for line in case.expected_report()}
    lines.add(UNSENT_LINE)  # A text case has no data files, so a test pins this one.
    lines.add(CHECKER_LINE)  # Only a job from MLflow asks for this, so its tests pin it.
    lines.add(ATTRIBUTE_LINE)  # No pass gets this far; tests/unit/test_right_side.c pins it.
    lines |= REPORT_LINES  # Their weights are too large for text.
    lines.update(PORT_LINES)  # A text case keeps its interface.
    lines.add(KERNEL_LINE)  # It takes a whole decoder.
    formats = list(reason_formats())
    assert formats
    assert [(file, text) for file, text in formats if not is_expected(text, lines)] == []
