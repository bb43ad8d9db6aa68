"""Tagging, detection, negation and the chain of them."""
