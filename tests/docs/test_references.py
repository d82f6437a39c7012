"""What the manual points to exists."""

import re
from urllib.parse import urlsplit

import pytest

from tests.docs.pages import PAGES, anchors, blocks_of, code_spans, links
from tests.support.program import ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
SOURCE_PATH = (
    r"(?:config|docker|examples|optimizer|packaging|proto|scripts|server|tests)/[a-z0-9_./-]*"
)


def resolves(page, link):
    parts = urlsplit(link)
    target = page.parent / parts.path if parts.path else page
    return target.exists() and (not parts.fragment or parts.fragment in anchors(target))


@each_page
def test_links_and_anchors_resolve(page):
    relative = [link for link in links(page) if not urlsplit(link).scheme]
    assert [link for link in relative if not resolves(page, link)] == []


@each_page
def test_make_targets_exist(page):
    code = "\n".join([*code_spans(page), *(b.text for b in blocks_of(page) if b.language == "sh")])
    named = set(re.findall(r"\bmake ([a-z][\w-]*)", code))
    assert named <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))


# CONTRIBUTING.md names files that its reader is about to write.
@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.stem != "CONTRIBUTING"], ids=lambda p: p.name
)
def test_paths_in_the_source_tree_exist(page):
    paths = [span for span in code_spans(page) if re.fullmatch(SOURCE_PATH, span)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / urlsplit(link).path for link in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) <= linked
