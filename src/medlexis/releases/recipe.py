"""What a file in releases/ holds. Each section is inline, or the name of a file that holds it."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from medlexis.cleaning.settings import CleaningSettings
from medlexis.core.settings import Settings
from medlexis.corpora.sources import CorpusSettings
from medlexis.embeddings.settings import EmbeddingSettings
from medlexis.ontology.settings import TermSettings


class Recipe(Settings):
    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$")] = "medlexis"
    corpus: Annotated[CorpusSettings, BeforeValidator(CorpusSettings.section)]
    cleaning: Annotated[CleaningSettings, BeforeValidator(CleaningSettings.section)] = CleaningSettings()
    embeddings: Annotated[EmbeddingSettings, BeforeValidator(EmbeddingSettings.section)] = EmbeddingSettings()
    ontology: Annotated[TermSettings | None, BeforeValidator(TermSettings.section)] = None
