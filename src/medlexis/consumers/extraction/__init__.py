"""The chain from text to coded adverse events."""
