"""Keeps a trial from changing what is not its own. runtime/isolation/ has the policy.

The supervisor imports the guard at each start, so nothing is imported here.
"""
