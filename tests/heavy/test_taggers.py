"""A real tagger trains on our vectors, and gives the same tags once it is moved and they are gone."""

import json
import shutil
import subprocess
import sys
import tomllib
from importlib.resources import files
from itertools import product
from operator import eq

import pytest

from medlexis.releases.demo.sample import LANGUAGES

TOPICS = tomllib.loads((files("medlexis.releases.demo") / "sample.toml").read_text())["topics"]


def examples(lang):
    """Each word's tag is its topic, which only its vector tells: the frame is the same for all."""
    frames = {"es": ["Con {} .", "Sin {} ."], "ru": ["Есть {} .", "Нет {} ."]}[lang]
    names = [
        (each[LANGUAGES.index(lang)], f"T{number}")
        for number, topic in enumerate(TOPICS[:2])
        for role in topic.values()
        for each in role
    ]
    return [
        (frame.format(name.upper()), tag) for frame, (name, tag) in product(frames, names) if name.isalpha()
    ]


def tags_elsewhere(script, saved, texts):
    """From a new process, which has imported nothing of ours."""
    for folder in ("release", "pipeline"):
        shutil.rmtree(folder, ignore_errors=True)
    shutil.move(saved, "moved")
    script = f"import json, sys; texts = json.load(sys.stdin)\n{script}\nprint(json.dumps(tags))"
    output = subprocess.check_output([sys.executable, "-c", script], input=json.dumps(texts), text=True)
    return json.loads(output.splitlines()[-1])


@pytest.mark.parametrize("user", [("ru", "uncased")], indirect=True)
def test_flair(user):
    import flair
    from flair.data import Corpus, Sentence
    from flair.models import SequenceTagger
    from flair.trainers import ModelTrainer

    flair.set_seed(0)
    page, (texts, gold) = user.follow("flair"), zip(*examples(user.lang), strict=True)
    sentences = [Sentence(text, use_tokenizer=page["MedlexisTokenizer"]()) for text in texts]
    for sentence, tag in zip(sentences, gold, strict=True):
        for token, label in zip(sentence, ("W", tag, "W"), strict=True):
            token.add_label("topic", label)
    corpus = Corpus(sentences, sample_missing_splits=False)
    labels = corpus.make_label_dictionary("topic")
    tagger = SequenceTagger(
        page["embeddings"], labels, "topic", hidden_size=16, use_crf=False, word_dropout=0, locked_dropout=0
    )
    ModelTrainer(tagger, corpus).train("tagger", max_epochs=40, mini_batch_size=4, learning_rate=0.5)
    tagger.predict(sentences, label_name="found")
    tags = [sentence[1].get_label("found").value for sentence in sentences]
    assert sum(map(eq, tags, gold)) > 0.8 * len(gold)
    script = """
from flair.data import Sentence
from flair.models import SequenceTagger
sentences = [Sentence(text.split()) for text in texts]
SequenceTagger.load("moved/final-model.pt").predict(sentences)
tags = [sentence[1].get_label("topic").value for sentence in sentences]"""
    assert tags_elsewhere(script, "tagger", texts) == tags


@pytest.mark.parametrize("user", [("es", "uncased")], indirect=True)
def test_spacy(user):
    import spacy
    from spacy.training import Example

    spacy.util.fix_random_seed(0)
    nlp, (texts, gold) = user.follow("spacy")["nlp"], zip(*examples(user.lang), strict=True)
    # The only other feature is whether a space follows, so the tags must come from the vectors.
    embed = {"@architectures": "spacy.MultiHashEmbed.v2", "width": 32, "attrs": ["SPACY"], "rows": [8]}
    encode = {"@architectures": "spacy.MaxoutWindowEncoder.v2", "width": 32, "depth": 1}
    features = {
        "@architectures": "spacy.Tok2Vec.v2",
        "embed": embed | {"include_static_vectors": True},
        "encode": encode | {"window_size": 1, "maxout_pieces": 2},
    }
    nlp.add_pipe("tagger", config={"model": {"@architectures": "spacy.Tagger.v2", "tok2vec": features}})
    pairs = zip(texts, gold, strict=True)
    training = [Example.from_dict(nlp.make_doc(text), {"tags": ["W", tag, "W"]}) for text, tag in pairs]
    nlp.get_pipe("tagger").initialize(lambda: training, nlp=nlp)
    for _ in range(150):
        nlp.update(training)
    tags = [doc[1].tag_ for doc in nlp.pipe(texts)]
    assert sum(map(eq, tags, gold)) > 0.8 * len(gold)
    nlp.to_disk("tagger")
    script = "import spacy; tags = [doc[1].tag_ for doc in spacy.load('moved').pipe(texts)]"
    assert tags_elsewhere(script, "tagger", texts) == tags
