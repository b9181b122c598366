"""Goes on a waiting interpreter's PYTHONPATH, so it holds nothing but sitecustomize.py."""
