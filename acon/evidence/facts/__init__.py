"""Finding the facts that a run relied on after a boundary, and judging whether a note keeps them."""
