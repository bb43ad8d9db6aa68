"""A seeded mutation fuzzer for every reader, the repairs, the sentence splitter and the tokeniser."""
