"""Web pages, without their navigation."""

from collections.abc import Sequence

import trafilatura

from medlexis.core.decoding import declared_encoding, decode
from medlexis.corpora.readers.markup import paragraphs, parse_html, raised

# The tags of trafilatura's own tree.
_BLOCKS = frozenset(["p", "head", "list", "item", "table", "row", "cell", "quote", "lb", "div"])


def html_text(data: bytes, languages: Sequence[str]) -> list[str]:
    page = parse_html(decode(data, languages, declared_encoding(data)))
    for superscript in list(page.iter("sup")):
        text = raised(superscript.text_content())
        superscript.clear(keep_tail=True)
        superscript.text = text
        superscript.drop_tag()
    content = trafilatura.bare_extraction(page, include_comments=False, fast=True)
    return paragraphs(content.body, _BLOCKS) if isinstance(content, trafilatura.settings.Document) else []
