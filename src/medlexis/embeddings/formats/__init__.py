"""The vector files of other programs."""
