"""`autoft.Search`."""

import os
import secrets
from collections.abc import Mapping
from typing import Any

from autoft.core.direction import mode_for
from autoft.core.history import Budget, History
from autoft.core.options import Options, convert_options
from autoft.planning.earlier import earlier_results
from autoft.planning.new_space import check_grid
from autoft.policies import policies_for
from autoft.search import tuner
from autoft.storage.paramfile import read_params


class Search(tuner.Tuner):
    """Ask, report and tell, for those who run the trainings themselves.

    Args:
        params: A parameter file's path, or its content as a dict.
        budget: How long the search has: `"8h"` of wall time, or a number of full trainings. The
            search keeps time from the `seconds` that `report` and `tell` are given. With no budget
            it never ends by itself. A budget in the parameter file is for the command only.
        workers: How many trials you train at a time.
        **given: Other options, under their command-line names: `mode`, `seed`, `tuning_strategy`,
            `evaluator`, `warm_start` and so on. They override the file's.
    """

    def __init__(self, params: str | os.PathLike[str] | Mapping[str, Any], **given: Any) -> None:
        file = read_params(params)
        keywords = convert_options(given, repr)
        options = Options(**file.options | keywords)
        history = History(
            file.space,
            mode=options.mode or (mode_for(options.metric) if options.metric else "max"),
            popsize=options.population,
            earlier=[earlier_results(folder) for folder in options.warm_start or []],
        )
        history.constraints = options.constraints
        history.objectives = options.objectives
        check_grid(file.space, options)
        if "budget" in keywords:
            history.budget = Budget(options.wall_seconds, options.trainings, options.workers)
        seed = secrets.randbits(32) if options.seed is None else options.seed
        super().__init__(history, lambda: policies_for(options), seed)
