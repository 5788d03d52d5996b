"""One model interface, with a journal, limits and retries."""
