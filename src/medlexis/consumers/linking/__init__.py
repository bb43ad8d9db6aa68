"""The normaliser: links mentions to the concepts of a term table."""
