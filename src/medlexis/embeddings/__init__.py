"""Training, storing and converting word and BPE vectors."""
