"""From terminologies and their translations to one term table."""
