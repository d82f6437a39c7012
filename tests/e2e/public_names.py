"""Lists the names that docs/compatibility.md promises to keep, one a line, with their places.

At a release: python -m tests.e2e.public_names > tests/e2e/releases/VERSION.txt
"""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.e2e.contract import CONTRACT
from tests.e2e.models import gelu_model
from tests.e2e.service import Service, run, serving

COMMANDS = ("serve", "optimize", "verify", "inspect", "passes")


def public_names(service: Service) -> set[str]:
    return {*_http(), *_command_line(), *_catalogue(service), *_metrics(service)}


def _members(node: Any, place: str) -> Iterator[str]:
    """The keys, headers and enumerated values at and below a node of the contract."""
    if isinstance(node, list):
        for item in node:
            yield from _members(item, place)
    if not isinstance(node, dict):
        return
    if "in" in node and "name" in node:
        place += f" {node['in']} {node['name']}"
        yield place
    if "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        target = CONTRACT["components"][kind][name]
        # An object's schema is a place of its own. A list's items belong to the key that has it.
        if kind != "schemas" or target.get("type") == "array":
            yield from _members(target, place)
    yield from (f"{place} = {value}" for value in node.get("enum", []) if value is not None)
    for key, child in node.items():
        if key not in ("properties", "headers"):
            yield from _members(child, place)
            continue
        for name, member in child.items():
            inner = f"{place}.{name}" if key == "properties" else f"{place} header {name}"
            yield inner
            yield from _members(member, inner)


def _http() -> Iterator[str]:
    for path, item in CONTRACT["paths"].items():
        for method in item.keys() & {"get", "post", "delete"}:
            route, operation = f"{method.upper()} {path}", item[method]
            yield route
            yield from _members(operation.get("parameters"), route)
            yield from _members(operation.get("requestBody"), f"{route} body")
            for status, response in operation["responses"].items():
                if status.startswith("2"):
                    yield from _members(response, f"{route} {status}")
    for name, schema in CONTRACT["components"]["schemas"].items():
        yield from _members(schema, f"schema {name}")


def _command_line() -> Iterator[str]:
    for command in COMMANDS:
        for flag in re.findall(r"(?<=[ \[])(?:--[a-z][\w-]+|-o)\b", run(command, "--help").stdout):
            yield f"flag {command} {flag}"
    for key in re.findall(r"^#?(\w+) =", run("serve", "--print-config").stdout, re.MULTILINE):
        yield f"setting {key}"


def _catalogue(service: Service) -> Iterator[str]:
    catalogue = service.request("GET", "/passes").json()
    yield from (f"pass {p['name']} on {t}" for p in catalogue["passes"] for t in p["usable_on"])
    yield from (f"preset {preset['name']}" for preset in catalogue["presets"])


def _metrics(service: Service) -> Iterator[str]:
    service.optimize(gelu_model(half=0.6).SerializeToString())  # Labels show once they count.
    service.optimize()
    text = service.request("GET", "/metrics").text
    yield from (f"metric {each}" for each in re.findall(r"^# TYPE (.*)", text, re.MULTILINE))
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", text, re.MULTILINE):
        yield from (f"metric {name} label {label}" for label in re.findall(r'(\w+)="', labels))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as running:
        print("\n".join(sorted(public_names(running))))
