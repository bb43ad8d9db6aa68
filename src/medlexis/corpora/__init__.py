"""Reading raw text, and the stored corpus."""
