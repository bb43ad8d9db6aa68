"""From raw documents to a deduplicated corpus of sentences."""
