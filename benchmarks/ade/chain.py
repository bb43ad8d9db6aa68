"""The speed of the whole default chain: `OMP_NUM_THREADS=1 python -m benchmarks.ade.chain`."""

import json
import time
from collections.abc import Iterator

import medlexis
from benchmarks.ade import detection_sets, resources, tagging
from benchmarks.ade.resources import FOLDER
from benchmarks.harness import MEDLEXIS, print_table, timed

# The sets that the detector and the tagger learn from, and one of texts to time them on.
CHAINS = [
    ("CADEC", "CADEC", "PsyTAR"),
    ("RuDReC", "RuMedNER", "RuADReCT"),
    ("SpanishADR", "SpanishADR", "SpanishADR"),
]


def rows() -> Iterator[list[str]]:
    for detection_set, tagging_set, text_set in CHAINS:
        lang, models = tagging.ours(tagging_set).lang, {"tagger": FOLDER / "taggers" / tagging_set}
        sources = {"lang": lang, "vectors": resources.vectors(lang), "terms": resources.terms()}
        models["detector"] = FOLDER / "detectors" / detection_set
        medlexis.train_detector(detection_sets.split(detection_set)[0], out=models["detector"], **sources)
        texts = [each.text for part in detection_sets.split(text_set) for each in part]
        sentences = sum(len(medlexis.split_sentences(text, lang)) for text in texts)
        extractor = medlexis.Extractor(**models)
        list(extractor(texts[:20]))
        started = time.process_time()
        reports = list(extractor(texts))
        seconds = time.process_time() - started
        (file := FOLDER / "texts.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
        options = (part for name, folder in models.items() for part in (f"--{name}", folder))
        command = timed(MEDLEXIS, "extract", file, *options, "--html", FOLDER / f"events-{lang}.html")
        events = [event for report in reports for event in report["events"]]
        coded = sum(bool(event["concept_id"]) for event in events)
        figures = sentences, len(events), coded, sentences / seconds, sentences / command.cpu_seconds
        yield [f"{text_set} ({lang})", *(f"{figure:,.0f}" for figure in figures)]


def main() -> None:
    print_table(
        ["Texts", "Sentences", "Events", "Coded", "A CPU second, loaded", "The whole command"], rows()
    )


if __name__ == "__main__":
    main()
