"""The production compressor."""
