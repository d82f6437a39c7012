"""What a pass looks for, and what it makes of it."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.golden.draft import Draft


@dataclass
class Formula:
    passes: str
    spell: Callable[[Draft], str]
    left: str
    """The operators that a flawless spelling ends as. One with `?` may be missing."""
    target: str = "cpu"
    runtime: str = ""
    """Only for a formula whose fused form the oldest release gets wrong."""
