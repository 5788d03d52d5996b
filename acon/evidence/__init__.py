"""Evaluators, one a file; needs, pairs, and the one way to confirm a pair."""
