"""`autoft confirm`: a small search of its own, in a folder inside the one that it confirms."""

import os
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from autoft import runner
from autoft.backends.mpi.join import join
from autoft.backends.world import launched_by_mpi
from autoft.core import repeats
from autoft.core.errors import AutoftError, InputError
from autoft.core.events import DONE
from autoft.core.job import Halt
from autoft.core.options import Options
from autoft.core.recipe import ANY_SEED, Recipe
from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.isolation.project import runs_in_place
from autoft.planning.plan import Plan
from autoft.planning.resume import claim_search, detect_more, with_current_sources
from autoft.planning.versions import choose_version, recipe_of
from autoft.reporting.account import facts
from autoft.reporting.page.document import write_page
from autoft.reporting.terminal.reruns import RerunLines
from autoft.search.confirmation import Reruns, fresh_seeds
from autoft.storage import folder as folders
from autoft.storage.checkpoints import discard, remove
from autoft.storage.journal import append_to, read_record


def confirm(shown: str, seeds: int, top: int, given: Mapping[str, Any]) -> None:
    runner.run(ConfirmCommand(shown, seeds, top, given), join())


class ConfirmCommand:
    publishes = False

    def __init__(self, shown: str, seeds: int, top: int, given: Mapping[str, Any]) -> None:
        self._shown, self._seeds, self._given = shown, seeds, given
        self._top_count = top
        self._view = RerunLines(plain=launched_by_mpi())

    def plan(self, cleanup: ExitStack) -> Plan | None:
        searched = self._searched = claim_search(Path(self._shown), cleanup)
        history = searched.history
        if history.best is None:
            raise AutoftError(
                f"no trial has finished in {self._shown}, so there is no winner to confirm"
            )
        self._winner = history.best
        options = replace(searched.options, **self._given)
        options = replace(options, metric=searched.metric_of_series, mode=history.mode)
        options = replace(options, seed_flag=options.seed_flag or ANY_SEED)
        recipe = self._recipe_with_seed_flag(options)
        self._top = facts.leaders(searched, self._top_count)
        self._leaders = [trial for trial in self._top if trial.id]  # the baseline runs in any case
        if not self._leaders:
            self._view.nothing_to_confirm()
            return None

        flag_word = "".join(filter(str.isalnum, recipe.seed_flag or ""))  # a folder for each flag
        shown = os.path.join(self._shown, "confirm", f"{_name_of(self._leaders)}_{flag_word}")
        folder = Path(shown).resolve()
        earlier = self._earlier_reruns(folder)
        cleanup.enter_context(folders.claim(folder, resume=True))
        trial_cap = self._seeds * (1 + sum(len(history.chain(trial)) for trial in self._leaders))
        if earlier:  # runs on other seeds than today's must not use up the cap
            trial_cap += len(earlier.history.trials)
        options = replace(options, popsize=1, round=trial_cap, budget=None, max_to_keep=1)
        options = replace(options, n_trials=None, constraint=None, score=searched.score_rule)
        others = [
            text for text in options.repeat or [] if repeats.parse(text)[0] != recipe.seed_flag
        ]
        options = replace(options, repeat=others or None, test=None, more_metrics=[], more_modes=[])
        version = earlier.recipe.code if earlier else recipe.code
        if earlier:
            recipe = replace(recipe, sources=earlier.recipe.sources, flags=earlier.recipe.flags)
        recipe, notes = self._with_version(replace(recipe, code=version), earlier)
        if recipe.code != version:
            recipe = with_current_sources(recipe, searched, options)
        opened = replace(searched.opened, recipe=asdict(recipe), earlier=[])
        confirms = Path(self._shown).resolve()
        return Plan(shown, folder, opened, options, earlier is not None, notes, confirms)

    def start(self, search: runner.OpenSearch) -> Reruns:
        searched, recorder = self._searched, search.recorder
        chains = [[link.params for link in searched.history.chain(t)] for t in self._leaders]
        self._view.begin(
            [trial.id for trial in self._leaders], len(chains[0]), self._seeds, search.notes
        )
        recorder.follow(self._view.update)
        seeds = fresh_seeds(searched.options.seed or 0, self._seeds)
        baseline = searched.history.trials[0].params
        self._reruns = Reruns(recorder.record.history, baseline, chains, seeds, recorder.emit)
        self._reruns.retry_failures()
        return self._reruns

    def finish(self, search: runner.OpenSearch, halt: Halt | None) -> None:
        searched, reruns, folder = self._searched, self._reruns, search.plan.folder
        if halt:
            self._view.cut_short()
        runner.raise_if_halted(halt, searched)
        needed_for_retries = reruns.evaluator.needed(reruns.history)
        for trial in reruns.trials:
            if trial.id not in needed_for_retries:
                discard(folder / trial.folder, folder)

        verdict = reruns.verdict(self._winner.id, [trial.id for trial in self._top])
        searched.apply(verdict)
        self._view.end(searched, search.recorder.record, search.plan.shown)
        if verdict.verdict == "too few":  # an earlier verdict stays valid
            raise AutoftError("too few reruns succeeded")
        append_to(Path(self._shown), verdict)
        write_page(searched, Path(self._shown), self._shown)

    def _recipe_with_seed_flag(self, options: Options) -> Recipe:
        recipe = recipe_of(self._winner, Path(self._shown), self._searched)
        if "seed_flag" in self._given or not recipe.seed_flag:
            now = detect_more(self._searched, recipe, options)
            recipe = replace(recipe, seed_flag=now.seed_flag, flags=now.flags | recipe.flags)
            sources = now.sources | recipe.sources
            recipe = replace(recipe, sources=sources, is_unseeded=now.is_unseeded)
        if not (recipe.seed_flag or recipe.is_unseeded):
            raise InputError(
                "the script's seed was not found, or is tuned; "
                "give --seed_flag with the name of its flag or variable"
            )
        return recipe

    def _with_version(self, recipe: Recipe, earlier: Record | None) -> tuple[Recipe, list[str]]:
        """The winner's code, unless the user had to change it for the reruns to work."""
        searched, take_new = self._searched, bool(self._given.get("new_code"))
        shared = self._given.get("shared") or searched.options.shared or []
        take_new = take_new or runs_in_place(recipe.cwd, shared)
        if earlier:
            return choose_version(recipe, self._shown, searched, earlier.history.results, take_new)
        if searched.confirmed and searched.confirmed.verdict == "seed ignored":
            take_new = True
        if not (searched.recipe.seed_flag or "seed_flag" in self._given or recipe.is_unseeded):
            take_new = True  # the flag has been added since
        return choose_version(recipe, self._shown, searched, [], take_new)

    def _earlier_reruns(self, folder: Path) -> Record | None:
        if not folders.holds_search(folder):
            return None
        earlier, confirmed = read_record(folder), self._searched.confirmed
        complete = earlier.closed is not None and earlier.closed.why in DONE
        if complete and confirmed and confirmed.verdict == "seed ignored":
            remove(folder, folder.parent)  # the user has probably fixed the script since
            return None
        return earlier


def _name_of(leaders: list[Trial]) -> str:
    name = "-".join(f"{trial.id:04d}" for trial in leaders)
    return name if len(leaders) < 10 else f"{name[:4]}-{zlib.crc32(name.encode()):08x}"
