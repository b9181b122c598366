"""From the names in the options to a strategy and an evaluator."""

from autoft.decisions.policy import Evaluator, Strategy
from autoft.values.options import Options


def policies_for(options: Options, seed: int) -> tuple[Strategy, Evaluator]:
    from autoft.evaluators import FullTrail
    from autoft.strategies import Random

    return Random(), FullTrail()
