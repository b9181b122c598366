"""`autoft.Search`."""

import secrets
from collections.abc import Mapping
from typing import Any, Unpack

from autoft.api.keywords import PathLike, SearchKeywords
from autoft.core.direction import mode_for
from autoft.core.errors import InputError
from autoft.core.history import Budget, History
from autoft.core.options import OPTIONS, Options, convert_options, option_name
from autoft.planning.checks import check_new_search
from autoft.planning.earlier import earlier_results
from autoft.policies import policies_for
from autoft.search import tuner
from autoft.storage.paramfile import read_params

_LIMITS = ("budget", "n_trials", "round")  # in a parameter file, these are for the command only


class Search(tuner.Tuner):
    """Ask, report and tell, for those who run the trainings themselves.

    Args:
        params: A parameter file's path, or its content as a dict.
        budget: How long the search has: `"8h"` of wall time, or a number of full trainings. The
            search keeps time from the `seconds` that `report` and `tell` are given. With no budget
            it never ends by itself. A budget in the parameter file is for the command only.
        workers: How many trials you train at a time.
        n_trials: How many trials `ask` gives. One in the parameter file is for the command only.
        **given: The other options that decide which trials run, under their command-line names.
            They override the file's.
    """

    def __init__(
        self, params: PathLike | Mapping[str, Any], **given: Unpack[SearchKeywords]
    ) -> None:
        file = read_params(params)
        for name in map(option_name, given):
            if name in OPTIONS and name not in SearchKeywords.__annotations__:
                raise InputError(f"{name!r} is an option of autoft.run; Search starts no training")
        in_file = {name: value for name, value in file.options.items() if name not in _LIMITS}
        options = Options(**in_file | convert_options(given, repr))
        check_new_search(file.space, options)
        history = History(
            file.space,
            mode=options.mode or (mode_for(options.metric) if options.metric else "max"),
            popsize=options.population,
            earlier=[earlier_results(folder) for folder in options.warm_start or []],
        )
        history.constraints = options.constraints
        history.objectives = options.objectives
        cap = options.trial_cap if options.n_trials or options.round else None
        trainings = options.trainings if options.budget else None
        history.budget = Budget(options.wall_seconds, trainings, options.workers, cap)
        seed = secrets.randbits(32) if options.seed is None else options.seed
        super().__init__(history, lambda: policies_for(options), seed)
