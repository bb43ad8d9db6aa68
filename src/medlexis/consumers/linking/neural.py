"""Hugging Face models as the dense part, and as a reranker. They need the `transformers` extra."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from medlexis.consumers.linking.encoder import unit
from medlexis.consumers.linking.mentions import Mention
from medlexis.consumers.linking.settings import DenseModel
from medlexis.consumers.pretrained import device, loaded, torch, transformers

if TYPE_CHECKING:
    from medlexis.consumers.linking.linker import Link

_BATCH = 64
_MOST_TOKENS = 64
_CENTRE_SAMPLE = 256
_CONTEXT = 200
_LETTERS = "ABCDEF"


class Transformer:
    """Vectors lose the table's `centre`, since some models give a high cosine to any two texts."""

    def __init__(self, settings: DenseModel, centre: np.ndarray) -> None:
        name, self.centre = str(settings.transformer), centre
        self._pooling = settings.pooling or ("cls" if "sapbert" in name.lower() else "mean")
        self._tokenizer = loaded(transformers.AutoTokenizer, name)
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        model = loaded(transformers.AutoModel, name)
        self._model = (model.get_encoder() if model.config.is_encoder_decoder else model).to(device())

    @classmethod
    def centred_on(cls, settings: DenseModel, terms: pa.Array) -> "Transformer":
        model = cls(settings, np.zeros(1, np.float32))
        sample = model(terms[:: max(1, len(terms) // _CENTRE_SAMPLE)].to_pylist())
        # The centre of a handful of terms would be too near each of them.
        model.centre = sample.sum(axis=0) / (len(sample) + 10)
        return model

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        order = np.argsort(list(map(len, texts)), kind="stable")
        batches = (
            [texts[row].lower() for row in order[at : at + _BATCH]] for at in range(0, len(texts), _BATCH)
        )
        return unit(unit(np.concatenate(list(map(self._pooled, batches)))) - self.centre)[np.argsort(order)]

    def _pooled(self, texts: list[str]) -> np.ndarray:
        tokens = self._tokenizer(
            texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
        )
        with torch.inference_mode():
            states = self._model(**tokens.to(device())).last_hidden_state
        pooled = (
            states[:, 0] if self._pooling == "cls" else (states * tokens["attention_mask"][..., None]).sum(1)
        )
        return pooled.float().cpu().numpy()

    def remembering(self) -> Callable[[list[str]], np.ndarray]:
        known: dict[str, np.ndarray] = {}

        def embed(texts: list[str]) -> np.ndarray:
            if new := [text for text in texts if text not in known]:
                known.update(zip(new, self(new), strict=True))
            return np.array([known[text] for text in texts])

        return embed


class Reranker:
    """Asks a multiple-choice question and reads the chances of its letters, so no concept can be invented."""

    def __init__(self, name: str) -> None:
        self._tokenizer = loaded(transformers.AutoTokenizer, name)
        self._two_parts = loaded(transformers.AutoConfig, name).is_encoder_decoder
        loader = transformers.AutoModelForSeq2SeqLM if self._two_parts else transformers.AutoModelForCausalLM
        self._model = loaded(loader, name).to(device())

    def __call__(self, mention: Mention, links: list["Link"]) -> list["Link"]:
        options = [link for link in links if link.concept_id][: len(_LETTERS) - 1]
        if not options:
            return links
        options.append(options[0]._replace(concept_id="", term="none of these"))
        chances = self._chances(question(mention, [link.term for link in options]), len(options))
        answers = [link._replace(score=chance) for link, chance in zip(options, chances, strict=True)]
        rest = [link._replace(score=0.0) for link in links if link not in options]
        return sorted(answers, key=lambda link: -link.score) + rest

    def _chances(self, prompt: str, count: int) -> list[float]:
        if chat := bool(self._tokenizer.chat_template):
            turn = [{"role": "user", "content": prompt}]
            prompt = self._tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
        tokens = self._tokenizer(
            prompt, add_special_tokens=not chat, return_token_type_ids=False, return_tensors="pt"
        )
        if self._two_parts:
            tokens["decoder_input_ids"] = torch.tensor([[self._model.config.decoder_start_token_id]])
        with torch.inference_mode():
            logits = self._model(**tokens.to(device())).logits[0, -1]
        space = "" if chat or self._two_parts else " "
        letters = [
            self._tokenizer.encode(space + letter, add_special_tokens=False)[-1]
            for letter in _LETTERS[:count]
        ]
        return logits[letters].float().softmax(0).tolist()


def question(mention: Mention, options: Sequence[str]) -> str:
    start, end = mention.extent or (
        found := max(0, mention.document.find(mention.text)),
        found + len(mention.text),
    )
    context = " ".join(mention.document[max(0, start - _CONTEXT) : end + _CONTEXT].split())
    lines = [f"Text: {context}"] if context else []
    lines.append(f'Which medical concept does "{mention.text}" refer to? Answer with one letter.')
    lines += [f"{letter}. {option}" for letter, option in zip(_LETTERS, options, strict=False)]
    return "\n".join([*lines, "Answer:"])
