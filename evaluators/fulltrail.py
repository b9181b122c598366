"""Every trial trains from scratch and to its end."""

from autoft.decisions.policy import Evaluator


class FullTrail(Evaluator):
    pass
