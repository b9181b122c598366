"""Patches for the standard library, one file for each module. See ../patching.py."""
