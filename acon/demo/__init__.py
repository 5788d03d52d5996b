"""The task family and agent that `acon demo` tunes a guideline for."""
