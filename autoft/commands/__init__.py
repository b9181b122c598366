"""The commands and the Python API: they wire the other layers together."""
