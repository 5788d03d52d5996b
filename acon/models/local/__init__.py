"""Models that run in this process, and all that is special to tiny ones."""
