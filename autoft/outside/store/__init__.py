"""The output folder and its journal."""
