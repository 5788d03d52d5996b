"""Running, recording and forking agents."""
