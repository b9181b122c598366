"""Files that autoft reads and writes: the parameter file, the journal and the checkpoints."""
