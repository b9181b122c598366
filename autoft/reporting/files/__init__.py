"""The other files of the output folder that users read."""
