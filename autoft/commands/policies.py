"""From the names in the options to a strategy and an evaluator."""

from autoft.decisions.policy import Evaluator, Strategy
from autoft.values.options import Options


def policies_for(options: Options, seed: int) -> tuple[Strategy, Evaluator]:
    from autoft.evaluators import FullTrail, PopulationBased
    from autoft.strategies import PSHE2, HAZero, Random

    strategies: dict[str, Strategy] = {
        "gp": PSHE2(),
        "pshe2": PSHE2(),
        "hazero": HAZero(),
        "random": Random(),
    }
    evaluators = {
        "earlystop": FullTrail(),
        "fulltrail": FullTrail(),
        "populationbased": PopulationBased(),
    }
    return strategies[options.tuning_strategy], evaluators[options.evaluator]
