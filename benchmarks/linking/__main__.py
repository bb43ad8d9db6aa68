"""The normaliser. Run `python -m benchmarks.linking PART [SET...]`; with no part, `accuracy`.

`speed` and `reranking` need sentence-transformers. For one core, set OMP_NUM_THREADS=1.
"""

import sys

from benchmarks.linking.accuracy import accuracy, open_encoder, pretraining
from benchmarks.linking.speed import agreement, large, reranking, speed
from benchmarks.linking.tuning import tuning

PARTS = {
    part.__name__: part
    for part in (accuracy, pretraining, open_encoder, speed, large, agreement, reranking, tuning)
}

part, *arguments = sys.argv[1:] or ["accuracy"]
PARTS[part](*arguments)
