"""The only reasons for which a block of the manual is not run."""

import re

from tests.docs.desk import DEFAULT_ADDRESS
from tests.docs.pages import Block


def _commands(*patterns: str) -> str:
    """At the start of a line, perhaps after variables."""
    return rf"^(?:\w+=\S* +)*(?:{'|'.join(patterns)})"


RULES = {
    "it builds, tests or changes the source tree": _commands(
        r"(?:make|cmake|ctest|git)\b", r"(?:\.ci|\.venv|scripts|tests|build-\w+)/"
    ),
    "it changes the machine": _commands(r"sudo\b"),
    "it needs a container engine": _commands(r"docker\b"),
    "it names another host": rf"://(?!{DEFAULT_ADDRESS}/)",
    "it serves until it is stopped": _commands(r"onnxfuse serve\b(?!.*--print-config)"),
    "it runs another project's optimizer": _commands(r"python -m onnxruntime\."),
    "it needs a delivered callback, which tests/e2e/test_callbacks.py has": r"standardwebhooks\.",
}


def why_skipped(block: Block) -> str | None:
    fitting = (why for why, rule in RULES.items() if re.search(rule, block.text, re.MULTILINE))
    return next(fitting, None)
