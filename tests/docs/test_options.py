"""The contract and the manuals say of each option what its row in the table says."""

import re

import pytest
import yaml

from tests.docs.option_pages import PART, WRITERS, listed_options, pages, schema_name
from tests.docs.pages import PAGES
from tests.e2e.contract import CONTRACT, CONTRACT_PATH
from tests.e2e.service import run
from tests.support.program import ROOT

MAN_PAGE = ROOT / "packaging/onnxfuse.1.in"


@pytest.fixture(scope="module")
def options():
    return listed_options()


def flags_in(text):
    return set(re.findall(r"--[a-z][\w-]+", text.replace("\\-", "-")))


def flag_of(option):
    return "--" + option["name"].replace("_", "-")


def rows_of(page):
    """The options that each row of the page's tables of options names, and what it says."""
    tables = re.findall(r"^\| Option \| Value \|\n.*\n((?:\|.*\n)+)", page.read_text(), re.M)
    cells = (line.split(" | ", 1) for table in tables for line in table.splitlines())
    return [(re.findall(r"`(\w+)`", names), text) for names, text in cells]


def test_the_written_parts_are_up_to_date(options):
    for path, text in pages(options).items():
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


def test_the_manual_lists_every_option_and_no_other(options):
    names = {each["name"] for each in options} | {"options"}
    assert {name for named, _ in rows_of(ROOT / "docs/api.md") for name in named} == names
    assert {name for page in PAGES for named, _ in rows_of(page) for name in named} == names


def test_the_manual_gives_each_options_values(options):
    rows = [row for page in PAGES for row in rows_of(page)]
    for option in options:
        if not option.keys() & {"enum", "maximum", "default"}:
            continue
        texts = [text for named, text in rows if named == [option["name"]]]
        assert texts, f"{option['name']} needs a row of its own"
        for text in texts:
            if "enum" in option:
                assert re.findall(r"`(\w+)`", text) == option["enum"]
            if "maximum" in option:
                limits = option["summary"].rpartition(": ")[2]
                assert re.search(rf"\b{re.escape(limits)}(?!\.?\d)", text), (limits, text)
            if "default" in option:
                assert f"`{option['default']}` (default)" in text
