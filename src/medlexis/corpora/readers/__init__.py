"""One module a format. A reader turns a file into records; an extractor, one document into its text."""
