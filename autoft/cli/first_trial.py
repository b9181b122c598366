"""For `autoft init`: starts one trial, to find the validation's metric and the values that act."""

import itertools
from dataclasses import dataclass, replace

from autoft import metrics, runner
from autoft.backends.local.attempt import LOG
from autoft.backends.world import World
from autoft.cli.check import CheckCommand
from autoft.core.direction import has_direction, mode_for
from autoft.core.errors import AutoftError
from autoft.core.events import Requested
from autoft.core.job import Halt, Job, Message, Read
from autoft.core.record import Record
from autoft.core.trial import NO_SCORE, TIMEOUT
from autoft.core.vocabulary import TEST, UNLABELLED, VALIDATION, words_of
from autoft.planning.plan import Request
from autoft.reporting import formatting
from autoft.search.effects import Effect, early_effects
from autoft.search.tuner import Tuner

SECONDS = 60
_VALIDATIONS = 5  # enough to see which series the checkpoint follows
_MOST_NAMES = 30


@dataclass(frozen=True)
class Shown:
    validation: str | None = None
    test: str | None = None
    idle: tuple[str, ...] = ()  # parameters whose control trained as the trial did
    unseen: str = ""  # why the trial ended before it showed a metric


def metrics_shown(request: Request, guess: str | None) -> Shown:
    """`guess` comes from the source. It wins among equals."""
    options = request.options | {"metric": guess or "loss", "timeout": SECONDS, "cold_start": True}
    try:
        return runner.run(_FirstTrial(replace(request, options=options), guess), World()) or Shown()
    except AutoftError:  # `autoft check` will tell
        return Shown()


class _FirstSteps(Tuner):
    def effects(self, record: Record, closing: bool) -> dict[str, Effect]:
        return early_effects(record)


class _FirstTrial:
    publishes = False

    def __init__(self, request: Request, guess: str | None) -> None:
        self.plan, self._guess = CheckCommand(request).plan, guess

    def start(self, search: runner.OpenSearch) -> Tuner:
        readings = itertools.count(1)

        def end_when_enough(message: Message) -> None:
            if isinstance(message, Read) and next(readings) == _VALIDATIONS and self._guess:
                search.inbox.post(Requested("enough", "cancel", trial=0))

        search.inbox.listeners.append(end_when_enough)
        return search.tuner(_FirstSteps)

    def finish(self, search: runner.OpenSearch, halt: Halt | None) -> Shown:
        if halt and not halt.error:
            raise KeyboardInterrupt
        record = search.recorder.record
        folder = search.plan.folder / record.history.trials[0].folder
        names = [self._guess or "", *metrics.names_shown(folder, folder / LOG)]
        found: dict[int, list[tuple[tuple[bool, ...], str]]] = {}
        for name in list(filter(has_direction, dict.fromkeys(names)))[:_MOST_NAMES]:
            job = Job(0, "", {}, metric=name, mode=mode_for(name))
            outcome = metrics.read_again(job, record.recipe, folder, folder / LOG)
            if outcome and outcome.data_set is not None:
                is_loss = "loss" in words_of(name)
                order = not outcome.is_followed, name != self._guess, is_loss
                # A loss that names no set is nearly always the training's, and what is shown
                # only before the training is a setting.
                if outcome.data_set != UNLABELLED or not (is_loss or outcome.is_before_training):
                    found.setdefault(outcome.data_set, []).append((order, name))
        best = {kind: min(named, key=lambda pair: pair[0])[1] for kind, named in found.items()}
        unlabelled = None if TEST in best else best.get(UNLABELLED)
        idle = (name for name, each in early_effects(record).items() if each.state == "unknown")
        unseen = "" if best else _why_cut_short(record)
        return Shown(best.get(VALIDATION) or unlabelled, best.get(TEST), tuple(idle), unseen)


def _why_cut_short(record: Record) -> str:
    trial = record.history.trials[0]
    if trial.state != "failed" or trial.reason.startswith(NO_SCORE):
        return ""
    error = formatting.output_lines(record, trial.output)[-1:] * (TIMEOUT not in trial.reason)
    return ": ".join([formatting.safe(record, trial.reason), *error])
