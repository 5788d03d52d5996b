"""The published methods, put together from the same parts as our own."""
