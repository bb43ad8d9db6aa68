"""`python -m benchmarks.ade`: the headline tables. Each module, run alone, has more."""

from benchmarks.ade import chain, detection, negation, tagging

tagging.scores()
detection.main(["scores", "negation"])
negation.main()
chain.main()
