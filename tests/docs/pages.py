"""Reads the manual: its code blocks, links and headings."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from tests.support.program import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}"


@cache
def _tokens(page: Path) -> list[Token]:
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def _inline(page: Path) -> list[Token]:
    return [child for token in _tokens(page) for child in token.children or []]


def blocks_of(page: Path) -> list[Block]:
    fences = (token for token in _tokens(page) if token.type == "fence")
    return [Block(page, t.map[0] + 1, t.info.strip(), t.content) for t in fences if t.map]


def blocks(*languages: str) -> list[Block]:
    return [block for page in PAGES for block in blocks_of(page) if block.language in languages]


def code_spans(page: Path) -> list[str]:
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page: Path) -> list[str]:
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in _inline(page))
    return [str(target) for target in targets if target]


def slug(title: str) -> str:
    """The anchor that GitHub gives a heading."""
    return re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")


def anchors(page: Path) -> set[str]:
    tokens = _tokens(page)
    titles = [tokens[i + 1].children for i, t in enumerate(tokens) if t.type == "heading_open"]
    texts = ("".join(part.content for part in title or []) for title in titles)
    slugs = Counter(map(slug, texts))
    return {f"{name}-{n}" if n else name for name, count in slugs.items() for n in range(count)}
