"""From the names in the options to a strategy and an evaluator."""

from autoft.core.options import Options
from autoft.search.policy import Evaluator, Strategy


def policies_for(options: Options) -> tuple[Strategy, Evaluator]:
    from autoft.evaluators import EarlyStop, FullTrail, PopulationBased
    from autoft.search.gp import Surrogate
    from autoft.strategies import GP, PSHE2, Grid, HAZero, Random

    surrogate = Surrogate(curves=options.evaluator == "earlystop")
    strategies: dict[str, Strategy] = {
        "gp": GP(surrogate),
        "pshe2": PSHE2(),
        "hazero": HAZero(),
        "random": Random(),
        "grid": Grid(),
    }
    evaluators = {
        "earlystop": EarlyStop(surrogate, reruns=options.tuning_strategy != "grid"),
        "fulltrail": FullTrail(),
        "populationbased": PopulationBased(),
    }
    return strategies[options.tuning_strategy], evaluators[options.evaluator]
