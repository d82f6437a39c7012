"""The contract and the manuals say of each option what its row in the table says."""

import re

import pytest
import yaml

from tests.docs.option_pages import PART, WRITERS, listed, pages, schema_name
from tests.e2e.contract import CONTRACT, CONTRACT_PATH
from tests.e2e.service import run
from tests.support.program import ROOT

MAN_PAGE = ROOT / "packaging/onnxfuse.1.in"


@pytest.fixture(scope="module")
def catalogue():
    return listed()


@pytest.fixture(scope="module")
def options(catalogue):
    return catalogue["options"]


def flags_in(text):
    return set(re.findall(r"--[a-z][\w-]+", text.replace("\\-", "-")))


def flag_of(option):
    return "--" + option["name"].replace("_", "-")


def test_the_written_parts_are_up_to_date(catalogue):
    for path, text in pages(catalogue).items():
        assert path.read_text() == text, "run: python -m tests.docs.option_pages"


def test_no_written_part_has_lost_its_marks():
    texts = CONTRACT_PATH.read_text() + MAN_PAGE.read_text()
    found = sorted(part["name"] for part in PART.finditer(texts))
    assert found == sorted([*WRITERS, "query", "form"])  # Two routes take the options.


def test_no_other_schema_has_the_name_of_an_options(options):
    def member(node, name):
        return next(value for key, value in node.value if key.value == name)

    schemas = member(member(yaml.compose(CONTRACT_PATH.read_text()), "components"), "schemas")
    names = [key.value for key, _ in schemas.value]
    assert [each["name"] for each in options if names.count(schema_name(each)) != 1] == []


def test_a_report_may_name_each_assumption(options):
    reported = CONTRACT["components"]["schemas"]["Report"]["properties"]["assume"]["items"]
    assert [reported["enum"]] == [each["enum"] for each in options if each["name"] == "assume"]


@pytest.mark.parametrize("command", ["optimize", "verify"])
def test_a_command_takes_and_explains_the_options_that_name_it(options, command):
    expected = {flag_of(each) for each in options if command in each["commands"]}
    usage = run(command, "--help").stdout
    assert flags_in(usage) & {flag_of(each) for each in options} == expected
    for option in options:
        refusal = run(command, flag_of(option)).stderr
        assert ("unknown option" not in refusal) == (flag_of(option) in expected), refusal
    section = MAN_PAGE.read_text().partition(f".SH OPTIONS OF {command.upper()}\n")[2]
    assert flags_in(section.partition(".SH")[0]) == flags_in(usage)
