"""Finding spans: a CRF over a release's vectors and terms, or over a neural encoder."""
