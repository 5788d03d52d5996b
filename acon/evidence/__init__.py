"""Needs, pairs and the three levels of evidence."""
