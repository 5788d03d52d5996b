"""The tools with which an agent reads again what was removed from its context."""
