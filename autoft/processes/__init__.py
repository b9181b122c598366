"""Starting a command, and ending all of its processes."""
