"""Training speed, memory and quality beside fastText and gensim."""
