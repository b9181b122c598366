"""Tuners compete on recorded trainings. See README.md in this folder."""
