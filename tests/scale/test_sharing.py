import json

import medlexis
from medlexis.cleaning import index
from medlexis.corpora import shards

SPANISH = {"lang": "es", "domain": "biomedical"}


def test_shards_partitions_and_merges_change_no_document(inputs, tmp_path, monkeypatch):
    whole = list(medlexis.clean(inputs, out=tmp_path / "whole", max_repeats=3, **SPANISH))
    monkeypatch.setattr(shards, "SHARD_BYTES", 6000)
    monkeypatch.setattr(index, "_ENTRIES_A_PARTITION", 100)
    monkeypatch.setattr(index, "_FILES_A_TASK", 3)
    assert list(medlexis.clean(inputs, out=tmp_path / "cut", max_repeats=3, **SPANISH)) == whole
    assert list((tmp_path / "cut/.work/stages").glob("merged-*"))


def test_a_huge_line_is_cut_between_sentences(tmp_path, monkeypatch):
    sentences = [f"Se aisló E. coli en el cultivo {n} del hospitalizado." for n in range(400)]
    (tmp_path / "line.jsonl").write_text(json.dumps({"id": "a", "text": " ".join(sentences)}))
    monkeypatch.setattr(shards, "_LONGEST_TEXT", 4000)
    documents = list(medlexis.clean(tmp_path / "line.jsonl", out=tmp_path / "out", **SPANISH))
    assert [document.id for document in documents[:3]] == ["a", "a~2", "a~3"]
    assert [sentence for document in documents for sentence in document.sentences] == sentences
