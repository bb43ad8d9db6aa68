"""Our vectors as a torch layer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from medlexis.consumers.carried import Carried, Model
from medlexis.core.errors import UsageError
from medlexis.embeddings.store import word_keys


class TextEmbedding(nn.Module):
    """`table` is an `nn.Embedding` of the vocabulary. Unseen words get fixed vectors from their n-grams."""

    def __init__(self, model: Model, freeze: bool = True) -> None:
        super().__init__()
        self._carried = Carried(model)
        vectors = self._carried.vectors
        weights = torch.from_numpy(vectors.word_table(np.arange(len(vectors))))
        self.table = nn.Embedding.from_pretrained(weights, freeze=freeze)
        self.embedding_dim = vectors.dim

    def tokenise(self, text: str) -> list[str]:
        return self._carried.vectors.tokenise(text)

    def forward(self, batch: Sequence[str | Sequence[str]]) -> tuple[torch.Tensor, torch.Tensor]:
        """Vectors (texts × positions × dimensions), padded with zeros, and a mask of the real positions.

        A string has a position for each of its tokens. A list of words has one for each word.
        """
        if isinstance(batch, str):
            raise UsageError("the layer takes a list of texts: write layer([text])")
        texts = [
            [[token] for token in self.tokenise(text)]
            if isinstance(text, str)
            else list(map(self.tokenise, text))
            for text in batch
        ]
        positions = [tokens for text in texts for tokens in text]
        rows = self._rows([token for tokens in positions for token in tokens])
        sizes, lengths = (self._tensor(np.fromiter(map(len, each), np.int64)) for each in (positions, texts))
        sums = rows.new_zeros(len(positions), self.embedding_dim)
        sums = sums.index_add(0, torch.repeat_interleave(sizes), rows)
        mask = self._tensor(np.arange(max(map(len, texts), default=0))) < lengths[:, None]
        padded = rows.new_zeros(*mask.shape, self.embedding_dim)
        padded[mask] = sums / sizes.clamp(min=1)[:, None]
        return padded, mask

    def _rows(self, tokens: list[str]) -> torch.Tensor:
        vectors = self._carried.vectors
        numbers = self._tensor(vectors.word_index.find(word_keys(tokens)))
        fixed = self._tensor(vectors.token_vectors(tokens)).to(self.table.weight.dtype)
        return torch.where(numbers[:, None] >= 0, self.table(numbers.clamp(min=0)), fixed)

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(values).to(self.table.weight.device)
