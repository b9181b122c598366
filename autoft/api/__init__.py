"""The Python API: `run`, `load` and `Search`."""
