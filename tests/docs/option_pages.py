"""Writes the parts of the contract, the man page and the manual that the program knows.

After a change to its options, passes or settings, build and run: python -m tests.docs.option_pages
"""

import json
import re
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tests.docs import tables
from tests.e2e.service import run, serving
from tests.support.program import ROOT

Option = dict[str, Any]
Writer = Callable[[list[Option]], Iterator[str]]

PART = re.compile(
    r"^(?P<begin>(?P<indent> *)\S+ Begin (?P<name>[\w ]+), from the table of options\.\n)"
    r".*?^(?P<end> *\S+ End (?P=name)\.\n)",
    re.MULTILINE | re.DOTALL,
)
SCHEMAS: dict[str, dict[str, Any]] = {
    "switch": {"type": "boolean"},
    "integer": {"type": "integer"},
    "number": {"type": "number"},
    "release": {"type": "string", "pattern": r"^\s*[vV]?[0-9]+\.[0-9]+(\.[0-9]+)?\s*$"},
    "text": {"type": "string", "minLength": 1},
    "choice": {"type": "string"},
    "list": {"type": "string", "minLength": 1},
    "sizes": {"type": "string", "minLength": 1},
    "url": {"type": "string", "minLength": 1},
    "file": {"$ref": "#/components/schemas/File"},
}


def listed() -> tables.Catalogue:
    """Asked without a check against the contract, which may be the very thing that is behind."""
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder), "--log-level=error") as service,
    ):
        catalogue: tables.Catalogue = json.loads(service.curl(path="/passes"))
    return catalogue


def schema_name(option: Option) -> str:
    return str(option["name"].title().replace("_", ""))


def _reference(option: Option) -> str:
    return f'{{$ref: "#/components/schemas/{schema_name(option)}"}}'


def _as_text(options: list[Option]) -> Iterator[tuple[Option, str]]:
    """Those that need no part of a form, each with its schema."""
    for option in options:
        if option["type"] != "file":
            yield option, _reference(option)
        elif "enum" in option:
            yield option, f"{{type: string, enum: {json.dumps(option['enum'])}}}"


def _query(options: list[Option]) -> Iterator[str]:
    for option, schema in _as_text(options):
        yield f"- {{name: {option['name']}, in: query, schema: {schema}}}"


def _form(options: list[Option]) -> Iterator[str]:
    return (f"{option['name']}: {_reference(option)}" for option in options)


def _object(options: list[Option]) -> Iterator[str]:
    for option, schema in _as_text(options):
        if option["type"] in ("list", "sizes"):
            choices = f", enum: {json.dumps(option['enum'])}" if "enum" in option else ""
            yield f"{option['name']}:"
            yield "  oneOf:"
            yield f"    - {_reference(option)}"
            yield f"    - {{type: array, items: {{type: string{choices}}}}}"
            if option["type"] == "sizes":
                yield "    - type: object"
                yield "      additionalProperties:"
                yield "        oneOf: [{type: [integer, string]}, {type: array, items: {}}]"
        elif option["type"] == "file":
            yield f"{option['name']}:"
            yield "  description: A job shows `given` for a file. A request cannot say that."
            yield f"  enum: {json.dumps([*option['enum'], 'given'])}"
        else:
            yield f"{option['name']}: {schema}"


def _schema(option: Option) -> Iterator[str]:
    description, keys = tables.description(option), SCHEMAS[option["type"]].copy()
    if option["type"] == "list":
        description += " Write a comma list or a JSON array."
    elif option["type"] == "sizes":
        description += " Write a comma list, a JSON array or a JSON object."
    elif option["type"] != "file":
        # No `default`: a client would send it, and a `runtime` that is named means more.
        values = ("enum", "minimum", "exclusiveMinimum", "maximum")
        keys |= {key: option[key] for key in values if key in option}
    if "example" in option:
        is_number = option["type"] == "number"
        keys["examples"] = [float(option["example"]) if is_number else option["example"]]
    yield f"{schema_name(option)}:"
    yield "  description: >-"
    yield from (f"    {line}" for line in textwrap.wrap(description, 92, break_on_hyphens=False))
    yield from (f"  {key}: {json.dumps(value)}" for key, value in keys.items())


def _schemas(options: list[Option]) -> Iterator[str]:
    for option in options:
        yield from _schema(option)
        yield ""


def _roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-")
    return re.sub("`(.*?)`", r"\\fB\1\\fR", text)


def _flag(option: Option) -> str:
    flag = _roff(f"`--{option['name'].replace('_', '-')}`")
    return rf"{flag} \fI{option['placeholder']}\fR" if option["placeholder"] else flag


def _optimize_flags(options: list[Option]) -> Iterator[str]:
    for option in options:
        if "optimize" in option["commands"]:
            yield ".TP"
            yield _flag(option)
            yield from re.split(r"(?<=\.) ", _roff(tables.description(option)))


def _verify_flags(options: list[Option]) -> Iterator[str]:
    yield ",\n".join(_flag(option) for option in options if "verify" in option["commands"]) + "."


WRITERS: dict[str, Writer] = {
    "query": _query,
    "form": _form,
    "object": _object,
    "schemas": _schemas,
    "optimize": _optimize_flags,
    "verify": _verify_flags,
}


def _with_parts(text: str, options: list[Option]) -> str:
    def write(part: re.Match[str]) -> str:
        lines = "".join(f"{line}\n" for line in WRITERS[part["name"]](options))
        return part["begin"] + textwrap.indent(lines, part["indent"]) + part["end"]

    return PART.sub(write, text)


def _synopsis(command: str) -> str:
    usage: str = run(command, "--help").stdout
    flags = re.findall(r"^(?:  )?(--[\w-]+(?: [A-Z]+\b)?)", usage, re.MULTILINE)
    start = usage.removeprefix("Usage: ").partition("[OPTIONS]")[0]
    words = " ".join(f"[{flag.replace(' ', '~')}]" for flag in flags)  # To stay on one line.
    lines = textwrap.wrap(words, 90 - len(start), break_on_hyphens=False)
    return start + f"\n{' ' * len(start)}".join(lines).replace("~", " ") + "\n"


def _with_synopsis(text: str) -> str:
    lines = r"^onnxfuse (optimize|verify) .*\n(?: +\[.*\n)+"
    return re.sub(lines, lambda old: _synopsis(old[1]), text, flags=re.MULTILINE)


def pages(catalogue: tables.Catalogue) -> dict[Path, str]:
    """Each file as it should be."""
    marked = (ROOT / "openapi.yaml", ROOT / "packaging/onnxfuse.1.in")
    manual = tables.REFERENCE / "command.md"
    texts = {path: _with_parts(path.read_text(), catalogue["options"]) for path in marked}
    return texts | {manual: _with_synopsis(manual.read_text())} | tables.pages(catalogue)


if __name__ == "__main__":
    for page, content in pages(listed()).items():
        page.write_text(content)
