"""What every stage shares: records, the tokeniser, stored formats, tasks and messages."""
