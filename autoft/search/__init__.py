"""What to run and when. Nothing here does I/O, reads a clock or uses global random state."""
