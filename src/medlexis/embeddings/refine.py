from medlexis.embeddings.store import Rows
from medlexis.embeddings.trainer import Trained


def refined(trained: Trained) -> tuple[Rows, Rows]:
    return trained.word_vectors, trained.ngram_vectors
