"""Files, processes and MPI. Code here does I/O and leaves the search's decisions to others."""
