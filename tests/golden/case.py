"""Read the text cases in the folders beside this file. docs/development.md gives their format."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import onnx
from google.protobuf import text_format

from tests.support.feeds import Feed, make_feeds
from tests.support.models import parse

FOLDER = Path(__file__).parent
HEADER = re.compile(r"^# ([a-z_0-9]+): (.*)$", re.MULTILINE)
SECTION = re.compile(r"^--- (.*)\n", re.MULTILINE)
SECTIONS = {"expect", "report", "inputs", "merge"}


@dataclass
class Case:
    name: str
    options: dict[str, str]
    source: str
    sections: dict[str, str]

    def model(self) -> onnx.ModelProto:
        model = parse(self.source)
        text_format.Merge(self.sections.get("merge", ""), model)
        return model

    def expected_graph(self) -> onnx.GraphProto | None:
        """None if the model must come back unchanged."""
        text = self.sections["expect"]
        return None if text == "unchanged" else parse(text).graph

    def expected_report(self) -> list[str]:
        return self.sections.get("report", "").splitlines()

    def feeds(self, model: onnx.ModelProto) -> list[Feed]:
        text = self.sections.get("inputs", "")
        if text == "none":
            return []
        return make_feeds(model, [json.loads(line) for line in text.splitlines()])


def all_cases() -> list[Case]:
    return [case for path in sorted(FOLDER.glob("*/*.txt")) for case in _variants(path)]


def _variants(path: Path) -> Iterator[Case]:
    """One case for each combination of the headers' alternatives."""
    text = path.read_text()
    choices = {key: value.split(" | ") for key, value in HEADER.findall(text)}
    for values in product(*choices.values()):
        options = dict(zip(choices, values, strict=True))
        varying = [value for key, value in options.items() if len(choices[key]) > 1]
        name = "-".join([f"{path.parent.name}/{path.stem}", *varying])
        body = text.replace("$T", options.pop("type")) if "type" in options else text
        source, *rest = SECTION.split(body)
        sections = {title: part.strip() for title, part in zip(rest[::2], rest[1::2], strict=True)}
        assert set(sections) <= SECTIONS, f"{name} has an unknown section"
        yield Case(name, options, source, sections)
