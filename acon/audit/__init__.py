"""Findings about compaction, from logs alone."""
