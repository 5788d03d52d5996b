"""Tune the guideline that an agent's summarizer follows."""
