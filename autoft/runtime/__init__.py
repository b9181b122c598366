"""Code that runs inside the user's process.

The script's interpreter may lack autoft, so this package uses relative imports and the standard
library alone, and runs on Python 3.8. At start-up it imports nothing but `os` and `sys`: a module
of the user's may have the name of a standard one.
"""
