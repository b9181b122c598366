"""Every trial trains from scratch and to its end."""

from autoft.search.policy import Evaluator


class FullTrail(Evaluator):
    pass
