"""Where trials run: on this machine, or on the ranks of an MPI job."""
