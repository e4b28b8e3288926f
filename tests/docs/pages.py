"""The manual's pages, parsed."""

from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.harness.programs import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "workers/README.md", *sorted(DOCS.glob("*.md"))]


def parametrize_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def parse_tokens(page: Path):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def find_inline_tokens(page, *types):
    return [child for token in parse_tokens(page) for child in token.children or () if child.type in types]


def find_code_blocks(page, *languages):
    return [token for token in parse_tokens(page) if token.type == "fence" and token.info in languages]
