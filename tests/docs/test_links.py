import re
from itertools import pairwise
from urllib.parse import urlsplit

from tests.docs.pages import DOCS, PAGES, ROOT, find_inline_tokens, parametrize_pages, parse_tokens


def list_anchors(page):
    """Return the anchors that GitHub generates from the page's headings."""
    headings = (
        text.content for previous_token, text in pairwise(parse_tokens(page)) if previous_token.type == "heading_open"
    )
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def list_relative_links(page):
    for token in find_inline_tokens(page, "link_open", "image"):
        link = urlsplit(token.attrs.get("href") or token.attrs["src"])
        if not link.scheme:
            yield (page.parent / link.path).resolve() if link.path else page, link.fragment


@parametrize_pages(PAGES)
def test_links_resolve_to_files_and_headings(page):
    broken_links = [
        f"{target}#{anchor}"
        for target, anchor in list_relative_links(page)
        if not target.exists() or (anchor and anchor not in list_anchors(target))
    ]
    assert broken_links == []


def test_readme_links_to_every_page():
    assert set(DOCS.glob("*.md")) <= {target for target, _ in list_relative_links(ROOT / "README.md")}
