"""One file for each library, named as the library is imported. See ../patching.py."""
