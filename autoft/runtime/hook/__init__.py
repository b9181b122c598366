"""Goes on a trial's PYTHONPATH, so it holds nothing but sitecustomize.py."""
