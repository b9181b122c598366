"""Tests that need a machine which CI lacks. Each file has its target in the Makefile."""

from tests.conftest import project

__all__ = ["project"]
