"""`autoft retrain`: a search of one trial, in a folder inside the one whose winner it trains."""

import itertools
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from autoft import runner
from autoft.backends.world import World, launched_rank
from autoft.cli.common import assignments, finished_trial, say
from autoft.core.errors import AutoftError
from autoft.core.flag import normal_name
from autoft.core.job import Halt, Message, Read
from autoft.core.options import Options
from autoft.core.recipe import Recipe
from autoft.core.record import Record
from autoft.core.space import Param, Params
from autoft.planning.plan import Plan
from autoft.planning.resume import claim_search, detect_more
from autoft.planning.versions import recipe_of
from autoft.reporting import formatting
from autoft.reporting.account import facts
from autoft.reporting.masking import masked_params, masker
from autoft.search.tuner import Tuner
from autoft.storage import checkpoints
from autoft.storage import folder as folders
from autoft.storage.paramfile.nodes import read_scalar

RETRAINED = "retrained"
_KEPT = ("gpu", "gpus_per_trial", "python", "shared", "starts_from", "seed")  # of the options


@dataclass(frozen=True)
class Retrained:
    trial: int
    params: Params
    score: float | None  # None where it has no validation any more
    model: str | None
    log: str


def retrain(
    shown: str, number: int | None, values: list[str], args: list[str], given: Mapping[str, Any]
) -> Retrained | None:
    if launched_rank():  # one training needs one rank
        return None
    return runner.run(_Retrain(shown, number, values, args, given), World())


@dataclass
class _Retrain:
    shown: str
    number: int | None
    values: list[str]
    args: list[str]
    given: Mapping[str, Any]
    publishes = False

    def plan(self, cleanup: ExitStack) -> Plan:
        searched = claim_search(Path(self.shown), cleanup)
        trial = searched.history.best
        if self.number is not None:
            trial = finished_trial(searched, self.number, self.shown)
        if trial is None:
            raise AutoftError(f"no trial has finished in {self.shown}, so there is no winner")
        self._trial = trial
        options = replace(searched.options, **self.given)
        recipe = recipe_of(trial, Path(self.shown), searched)
        recipe, params = self._laid_over(searched, recipe, options)
        metric = recipe.validation if options.eval else searched.metric_of_series
        options = replace(
            Options(**{name: getattr(options, name) for name in _KEPT}),
            timeout=self.given.get("timeout"),  # it may well take longer than a trial
            metric=metric,
            mode=recipe.validation_mode if options.eval else searched.history.mode,
            score=searched.score_rule,
            n_trials=1,
            evaluator="fulltrail",
        )
        space = [asdict(Param(name, "choice", x, values=[x])) for name, x in params.items()]
        recipe = replace(recipe, needs_score=False)
        opened = replace(searched.opened, recipe=asdict(recipe), space=space, earlier=[])
        names = (os.path.join(self.shown, "retrain", str(n)) for n in itertools.count(1))
        shown = next(name for name in names if not os.path.lexists(name))
        cleanup.enter_context(folders.claim(Path(shown), resume=False))
        within = Path(self.shown).resolve()
        return Plan(shown, Path(shown).resolve(), opened, options, False, within=within)

    def start(self, search: runner.OpenSearch) -> Tuner:
        record = search.recorder.record

        def show(message: Message) -> None:
            if isinstance(message, Read):
                at = "" if message.reading.progress is None else f" at {message.reading.progress:g}"
                _say(record, f"{record.metric} {formatting.number(message.reading.score)}{at}")

        settings = " ".join(formatting.settings(record, record.space.initial))
        _say(record, f"Training the values of trial {self._trial.id} once more: {settings}")
        _say(record, f"Its output goes to {facts.path(search.plan.shown, 'trials/0000/log.txt')}")
        search.inbox.listeners.append(show)
        return search.tuner()

    def finish(self, search: runner.OpenSearch, halt: Halt | None) -> Retrained:
        record = search.recorder.record
        runner.raise_if_halted(halt, record)
        trial = record.history.trials[0]
        log = facts.log_path(search.plan.shown, trial)
        if trial.state == "failed":
            lines = [f"the training failed: {trial.reason}", trial.output, f"See {log}"]
            raise AutoftError("\n".join(map(masker(record), filter(None, lines))))
        model = None
        if trial.model:
            checkpoints.publish(search.plan.folder / trial.model, Path(self.shown), name=RETRAINED)
            model = facts.path(self.shown, RETRAINED)
        _say(record, f"The model is in {model}" if model else "The script saved no model.")
        return Retrained(
            self._trial.id, masked_params(record, trial.params), trial.score, model, log
        )

    def _laid_over(
        self, searched: Record, recipe: Recipe, options: Options
    ) -> tuple[Recipe, Params]:
        """A repeat's name is left to the script's default, unless it has none."""
        required = {n: x for n, x in options.repeats[0].items() if recipe.flag(n).required}
        params = required | self._trial.params
        known = {normal_name(name): name for name in [*options.repeats[0], *params]}
        others = {}
        for name, text in assignments(self.values):
            if normal_name(name) in known:
                params[known[normal_name(name)]] = read_scalar(text)
            else:
                others[name] = text
        if others:
            now = detect_more(searched, recipe, options, others)
            recipe = replace(now, code=recipe.code, fixed=recipe.fixed | now.fixed)
        flags = {name: recipe.flag(name) for name in params}
        in_args = {n for n, f in flags.items() if f.on_command_line and any(f.found_in(self.args))}
        return recipe.with_args(self.args), {n: x for n, x in params.items() if n not in in_args}


def _say(record: Record, text: str) -> None:
    say(formatting.safe(record, text))
