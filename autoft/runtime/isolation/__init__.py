"""The part of a trial's isolation that runs inside it. autoft/isolation/ has the rest.

policy.py says what a trial may change, and view.py finds each file by that. All else asks them.
"""
