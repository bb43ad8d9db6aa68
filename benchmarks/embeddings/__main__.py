"""Usage: python -m benchmarks.embeddings [headline | matrix | large | quality | use]..."""

import sys

from benchmarks.embeddings.quality import headline, quality
from benchmarks.embeddings.speed import large, matrix
from benchmarks.embeddings.use import use

BENCHMARKS = {function.__name__: function for function in (headline, matrix, large, quality, use)}

for name in sys.argv[1:] or ["headline"]:
    BENCHMARKS.get(name, lambda: sys.exit(__doc__))()
