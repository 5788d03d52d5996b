"""Messages, trajectories and token counts."""
