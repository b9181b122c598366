"""Starts autoft's runtime in each Python process of a trial, before the script runs."""

import os
import sys

PACKAGE = "_autoft_runtime"  # not `autoft`, which this interpreter may lack, or have another of


def run_hidden_sitecustomize() -> None:
    """Leaves sys.path, and runs the user's own sitecustomize, which this one hides."""
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    sys.path_importer_cache.pop(here, None)
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except Exception as error:
        if getattr(error, "name", None) != __name__:
            sys.stderr.write("Error in sitecustomize: " + repr(error) + "\n")
        sys.modules[__name__] = this  # the import that is running this file expects to find it


def start_runtime(folder: str) -> None:
    package = sys.modules[PACKAGE] = type(sys)(PACKAGE)
    package.__path__ = [folder]
    __import__(PACKAGE + ".start", fromlist=["start"]).start()


if __name__ == "sitecustomize":
    run_hidden_sitecustomize()
    if sys.version_info >= (3, 8):  # noqa: UP036
        start_runtime(os.path.dirname(os.path.dirname(__file__)))
