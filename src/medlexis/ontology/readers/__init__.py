"""A reader for each terminology format. Each turns one source into terms, facts and mappings."""
