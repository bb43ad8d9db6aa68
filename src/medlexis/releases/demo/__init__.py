"""A small synthetic sample in three languages, and the recipe that builds a release from it."""
