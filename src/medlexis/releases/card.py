"""The model card, its plots and the citation file, all made from the release's own facts and vectors."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, StrictUndefined

from medlexis import __version__
from medlexis.core.formats import Manifest
from medlexis.core.tokeniser import TOKEN_PATTERNS
from medlexis.embeddings.vectors import load
from medlexis.releases.plots import Bar, bar_chart, word_map


def write_card(folder: Path, facts: Manifest) -> None:
    plots = _plots(folder, facts)
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"count": "{:,}".format, "text": _as_text}
    template = environment.from_string((files(__package__) / "card.md").read_text(encoding="utf-8"))
    splits = dict.fromkeys(model["tokeniser"]["split"] for model in facts["models"].values())
    patterns = {split: TOKEN_PATTERNS[split].pattern for split in splits}
    contents = {f"plots/{name}.svg": svg for name, svg in plots.items()} | {
        "README.md": template.render(facts, plots=plots, patterns=patterns, medlexis=__version__),
        "CITATION.cff": yaml.safe_dump(_citation(facts), allow_unicode=True, sort_keys=False),
    }
    (folder / "plots").mkdir()
    for name, content in contents.items():
        (folder / name).write_bytes(content.encode())


def _as_text(value: Any) -> str:
    """On one line, and with no meaning in Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>|#&]", r"\\\g<0>", " ".join(str(value).split()))


def _plots(folder: Path, facts: Manifest) -> dict[str, str]:
    sources = [Bar(source["name"], source["sentences"]) for source in facts["sources"]]
    plots = {"sources": bar_chart("Sentences by source", sources)}
    if facts["terms"]:
        bars = [Bar(lang, counts["concepts"]) for lang, counts in facts["terms"]["languages"].items()]
        plots["terms"] = bar_chart("Concepts with a name, by language", bars)
    if facts["similarity"]:
        bars = [
            Bar(
                f"{row['gold']}: {row['model'].removeprefix('models/')}",
                row["spearman"],
                (row["spearman_low"], row["spearman_high"]),
            )
            for row in facts["similarity"]
        ]
        plots["similarity"] = bar_chart("Spearman correlation with ratings, and its 95% interval", bars)
    for lang in facts["languages"]:
        model = next(name for name, each in facts["models"].items() if each["languages"] == [lang])
        plots[f"words-{lang}"] = word_map(f"Frequent words of {model}", load(folder / model))
    return plots


def _citation(facts: Manifest) -> dict[str, Any]:
    people = [[part.strip() for part in author.split(",", 1)] for author in facts["authors"] or ["anonymous"]]
    fields = {
        "cff-version": "1.2.0",
        "message": "If you use this release, please cite it and the sources that README.md lists.",
        "type": "dataset",
        "title": facts["title"],
        "abstract": facts["description"],
        "version": facts["release_version"],
        "authors": [
            {"family-names": names[0], "given-names": names[1]} if len(names) > 1 else {"name": names[0]}
            for names in people
        ],
        "license": facts["licence"],
        "doi": facts["doi"],
    }
    return {key: value for key, value in fields.items() if value}
