"""From the names in the options to a strategy and an evaluator."""

from autoft.decisions.policy import Evaluator, Strategy
from autoft.values.options import Options


def policies_for(options: Options) -> tuple[Strategy, Evaluator]:
    from autoft.decisions.surrogate import Surrogate
    from autoft.evaluators import EarlyStop, FullTrail, PopulationBased
    from autoft.strategies import GP, PSHE2, HAZero, Random

    surrogate = Surrogate(curves=options.evaluator == "earlystop")
    strategies: dict[str, Strategy] = {
        "gp": GP(surrogate),
        "pshe2": PSHE2(),
        "hazero": HAZero(),
        "random": Random(),
    }
    evaluators = {
        "earlystop": EarlyStop(surrogate),
        "fulltrail": FullTrail(),
        "populationbased": PopulationBased(),
    }
    return strategies[options.tuning_strategy], evaluators[options.evaluator]
