"""A small three-language release from a synthetic sample, built offline."""
