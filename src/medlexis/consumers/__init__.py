"""Programs that use what a release holds, and adapters for other libraries."""
