"""The typed keywords are the program's options."""

import typing

import pytest
import requests

import onnxfuse
from tests.package.conftest import TOKEN

HINTS = typing.get_type_hints(onnxfuse.Options)


@pytest.fixture(scope="module")
def options(service):
    with requests.Session() as session:
        session.trust_env = False  # No proxy.
        answer = session.get(f"{service.url}/passes", headers={"Authorization": f"Bearer {TOKEN}"})
    return {each["name"]: each for each in answer.json()["options"] if each["type"] != "url"}


def words_in(hint):
    if typing.get_origin(hint) is typing.Literal:
        return set(typing.get_args(hint))
    return set().union(*map(words_in, typing.get_args(hint)))


def test_names(options):
    assert set(HINTS) == set(options)


def test_choices(options):
    typed = {name: words_in(hint) for name, hint in HINTS.items()}
    assert typed == {name: set(each.get("enum", [])) for name, each in options.items()}


def test_types(options):
    plain = {"switch": bool, "integer": int, "number": float, "release": str, "text": str}
    for name, option in options.items():
        if option["type"] in plain:
            assert HINTS[name] == plain[option["type"]] | None, name
