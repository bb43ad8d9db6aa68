"""BioC documents, as its JSON has them. Annotations and reference lists are left out."""

from typing import Any

from medlexis.corpora.records import Record


def bioc_record(document: dict[str, Any], default_id: str) -> Record:
    texts = (
        passage.get("text") or " ".join(sentence["text"] or "" for sentence in passage.get("sentences", ()))
        for passage in document["passages"]
        if passage.get("infons", {}).get("section_type") != "REF"
    )
    return Record(str(document.get("id") or default_id), "\n".join(filter(None, texts)))
