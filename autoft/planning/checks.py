"""Options that do not go together, or do not fit the search space."""

from autoft.core.errors import InputError
from autoft.core.options import Options
from autoft.core.space import Space

MOST_IN_A_GRID = 100_000


def check_new_search(space: Space, options: Options) -> None:
    if options.n_trials and options.round:
        raise InputError("give n_trials or round, not both")
    if options.more_metrics and options.mode and not options.more_modes:
        raise InputError("give one --mode for each --metric, in the same order")
    check_grid(space, options)


def check_grid(space: Space, options: Options) -> None:
    if options.tuning_strategy != "grid":
        return
    for param in space.params:
        if param.count is None:
            raise InputError(
                f"a grid needs a finite space, but {param.name} is a continuous range; "
                "give it a `step`, or make it a choice"
            )
    if space.size(MOST_IN_A_GRID + 1) > MOST_IN_A_GRID:
        raise InputError(f"a grid may have {MOST_IN_A_GRID:,} configurations at most")
    if options.continues_models:
        raise InputError(
            "a grid trains each configuration from scratch; choose another --evaluator"
        )
