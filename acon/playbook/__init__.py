"""Entries, deltas and versions."""
