"""Our vectors as a scikit-learn transformer."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from medlexis.consumers.carried import Carried, Model
from medlexis.core.errors import UsageError


class TextVectoriser(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """From texts to the means of their tokens' vectors. Once fitted, it is saved with the whole model."""

    def __init__(self, model: Model | Carried) -> None:
        self.model = model

    def __sklearn_clone__(self) -> Self:
        # The default would copy mapped vectors into memory for each fold.
        return type(self)(self.model)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"model": state.get("carried_", self.model)}

    def fit(self, texts: Any, y: Any = None) -> Self:
        self.carried_ = self.model if isinstance(self.model, Carried) else Carried(self.model)
        self._n_features_out = self.carried_.vectors.dim
        return self

    def transform(self, texts: Iterable[str]) -> np.ndarray:
        check_is_fitted(self)
        if getattr(texts, "ndim", 1) != 1:
            raise UsageError("the vectoriser takes one column of texts: select it by its name, not in a list")
        return self.carried_.vectors.embed(texts)
