"""The manual's tables of passes, options and settings, made from what the program says."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.docs.pages import slug
from tests.e2e.service import run
from tests.support.program import ROOT

Entry = dict[str, Any]
Catalogue = dict[str, Any]  # The answer of GET /passes.
Rows = Iterator[list[str]]

REFERENCE = ROOT / "docs/reference"
PAGES_WITH_PASSES = ("passes.md", "attention.md", "precision.md", "targets.md")
# What --print-config shows for these is true of one machine alone.
LOCAL_DEFAULTS = {
    "data_dir": "The first of `$XDG_STATE_HOME/onnxfuse` and `~/.local/state/onnxfuse`",
    "workers": "One for each processor",
    "verify_python": "The one that was [set up](verification.md#setting-up), or else `python3`",
}
KINDS = {"address": "Text", "log_level": "Text", "count": "Number", "sizes": "List", "url": "URL"}


def _sentence(text: str) -> str:
    is_a_value = re.match(r"\w+(?:://|, \w+(?:, \w+)* or )", text)  # Such as "all, api or worker".
    return f"{text if is_a_value else text[0].upper() + text[1:]}."


def description(option: Entry) -> str:
    return f"{_sentence(option['summary'])} {option['details']}".strip()


def _section_of(name: str) -> str:
    """A link to the heading that names the pass, as "gelu and fast_gelu" does."""
    for page in PAGES_WITH_PASSES:
        for title in re.findall(r"^#+ (.*)", (REFERENCE / page).read_text(), re.MULTILINE):
            if name in title.lower().split(" and "):
                return f"{page}#{slug(title)}".removeprefix("passes.md")
    raise LookupError(f"the pass {name} needs a heading in one of {PAGES_WITH_PASSES}")


def _state(each: Entry, target: str) -> str:
    usable = "off" if target in each["usable_on"] else "-"
    return "on" if target in each["default_on"] else usable


def _passes(catalogue: Catalogue) -> Rows:
    targets = catalogue["targets"]
    yield ["Pass", *(f"`{target}`" for target in targets), "What it does"]
    for each in catalogue["passes"]:
        summary = each["summary"].replace("*", r"\*") + (" **Lossy.**" if each["lossy"] else "")
        link = f"[`{each['name']}`]({_section_of(each['name'])})"
        yield [link, *(_state(each, target) for target in targets), summary]


def _options(catalogue: Catalogue) -> Rows:
    yield ["Option", "Kind", "Meaning", "Example"]
    for option in catalogue["options"]:
        kind = KINDS.get(option["type"], option["type"].title())
        example = f"`{option['example']}`" if "example" in option else ""
        yield [f"`{option['name']}`", kind, description(option), example]


def _settings(_: Catalogue) -> Rows:
    """The meanings are read from the source, since --help leaves out the secrets."""
    printed = run("serve", "--print-config", "--data-dir=/unused", env={}).stdout
    defaults = dict(re.findall(r"^#?(\w+) = (.*)", printed, re.MULTILINE))
    source = (ROOT / "server/config/keys.c").read_text()
    rows = re.findall(r'\{MEMBER\((\w+)\), KEY_(\w+),\s+(?:\.help = )?"([^"]+)"', source)
    assert [name for name, _, _ in rows] == list(defaults)
    yield ["Setting", "Default", "Kind", "Meaning"]
    for name, kind, meaning in rows:
        default = LOCAL_DEFAULTS.get(name) or (defaults[name] and f"`{defaults[name]}`")
        yield [f"`{name}`", default, KINDS.get(kind.lower(), kind.title()), _sentence(meaning)]


def _with_table(text: str, name: str, rows: Rows) -> str:
    begin, end = f"<!-- Begin {name}, from the program. -->\n", f"<!-- End {name}. -->\n"
    head, *body = rows
    lines = [f"| {' | '.join(row)} |\n" for row in (head, *body)]
    lines.insert(1, "|---" * len(head) + "|\n")
    return text[: text.index(begin)] + f"{begin}\n{''.join(lines)}\n" + text[text.index(end) :]


def pages(catalogue: Catalogue) -> dict[Path, str]:
    """Each page with a table, as it should be."""
    tables = (
        (REFERENCE / "passes.md", "passes", _passes),
        (REFERENCE / "options.md", "options", _options),
        (REFERENCE / "configuration.md", "settings", _settings),
    )
    return {
        page: _with_table(page.read_text(), name, rows(catalogue)) for page, name, rows in tables
    }
