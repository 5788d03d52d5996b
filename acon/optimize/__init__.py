"""The reflector, the curator, the search and the gate."""
