"""Ends a training when the rest of its time is better spent on another."""

import math

import numpy as np

from autoft.core.history import History
from autoft.core.options import DEFAULT_TRAININGS
from autoft.core.trial import Report, Trial
from autoft.search import budget
from autoft.search.gp import Model, Surrogate
from autoft.search.gp.acquisition import LAST_STOP, Acquisition, worth_rerunning
from autoft.search.gp.kernel import FIRST
from autoft.search.gp.numerics import normal_cdf, one_thread
from autoft.search.gp.scores import NEARLY, USUAL_AGREEMENT
from autoft.search.policy import BEST_BET, RERUN, Evaluator, may_rerun

PATIENCE = 4.0  # a new trial must be worth this many times more: the best of many looks too good
HOPELESS = 0.01  # a chance of winning
CANDIDATES = 32
AUDIT = 25  # results in a row with none finished; then stopping pauses, to test the model
SMALL_SPACE = 1000  # configurations; a larger space is not counted


class EarlyStop(Evaluator):
    def __init__(self, surrogate: Surrogate, reruns: bool = True) -> None:
        self._reruns = reruns  # whether a stopped trial may get a second chance
        self._surrogate = surrogate
        self._passed: dict[int, tuple[list[Report], int]] = {}  # a curve, and the tenth it passed
        self._space_size: float | None = None

    def stop_reason(self, history: History, trial: Trial) -> str | None:
        if RERUN in trial.notes or not trial.curve:
            return None
        model = self._surrogate.model(history, including=[trial])
        if math.isnan(trial.curve[-1].score):
            return "its score is not finite" if _has_diverged(model, trial) else None
        if _in_audit(history) or not model.reader.curves or not model.reader.lengths.goes_on(trial):
            return None

        # Judging each of a thousand reports would stop a good trial at its unluckiest.
        percent = model.reader.percent(trial)
        tenth = int(percent / FIRST + 1 - NEARLY)
        curve, passed = self._passed.get(trial.id, (None, 0))
        if percent > LAST_STOP or tenth <= (passed if curve is trial.curve else 0):
            return None
        with one_thread():
            reason = self._judge(history, model, trial, percent)
        if reason is None:
            self._passed[trial.id] = trial.curve, tenth
        return reason

    def second_chance(self, history: History) -> Trial | None:
        if not self._reruns:
            return None
        with one_thread():
            stopped = worth_rerunning(self._surrogate.model(history))
        return next((trial for trial in stopped if may_rerun(history, trial)), None)

    def _judge(self, history: History, model: Model, trial: Trial, percent: float) -> str | None:
        if budget.will_be_late(history, trial):
            return "it cannot finish within the time budget"
        if _leads(history, trial):
            return None
        acquisition = Acquisition(history, model, running=trial)
        (mean,), (deviation,) = model.forecast([trial])
        if mean >= acquisition.best:
            return None
        chance = float(normal_cdf((mean - acquisition.best) / deviation))
        hopeless = f"its chance to win is under {HOPELESS:.0%}" if chance < HOPELESS else None
        if self._can_train_all(history):  # nothing is waiting for this trial's time
            return hopeless

        rng = np.random.default_rng([trial.id, len(trial.curve)])
        points, values = acquisition.maximize(rng, CANDIDATES, refinements=0)
        if values.max() < 0:
            return None
        # A strategy other than gp would not choose the model's best candidate.
        new = values.max() if BEST_BET in trial.notes else values[values >= 0].mean()
        interval = percent - model.reader.percent(trial, -2) if len(trial.curve) > 1 else percent
        rest = acquisition.of_running(trial, percent, interval, points[values.argmax()])
        patience = PATIENCE / min(model.reader.agreement / USUAL_AGREEMENT, 1) ** 2
        if new <= patience * rest:
            return None
        times = f"{new / rest:.0f}" if new < 100 * rest else "over 100"
        return hopeless or (
            f"its chance to win is {chance:.0%}, and a new trial promises {times} times the gain"
        )

    def _can_train_all(self, history: History) -> bool:
        """Whether the budget lets every trial that is still to come train to its end."""
        if not budget.may_propose(history):
            return not any(trial.state == "waiting" for trial in history.open.values())
        if self._space_size is None:
            space = history.space
            size = space.size(SMALL_SPACE)
            finite = size < SMALL_SPACE and all(param.count for param in space.params)
            self._space_size = size if finite else math.inf
        affordable = budget.trainings_left_in_all(history)
        if affordable == math.inf:
            affordable = DEFAULT_TRAININGS
        return self._space_size - len(history.by_params) <= affordable


def _leads(history: History, trial: Trial) -> bool:
    """Whether it has been ahead of the best trial at every report. No forecast overrules that.

    Until a trial has finished, it must have been ahead of all the others.
    """
    others = [history.best] if history.best else [t for t in history.trials if t is not trial]
    gaps = [
        history.curve_sign * (report.score - theirs.score)
        for other in others
        for report in trial.curve
        if (theirs := other.report_by(report.progress)) and not math.isnan(theirs.score)
        if other is history.best or report.progress <= other.curve[-1].progress
    ]
    return bool(gaps) and all(gap >= 0 for gap in gaps) and max(gaps) > 0


def _has_diverged(model: Model, trial: Trial) -> bool:
    """For a trial whose latest score is not finite."""
    if model.recovers:
        return False
    lengths = model.reader.lengths
    if lengths.expected(trial):
        return lengths.goes_on(trial)
    return len(trial.curve) > 1 and math.isnan(trial.curve[-2].score)


def _in_audit(history: History) -> bool:
    latest = history.results[-AUDIT:]
    return len(latest) == AUDIT and not any(trial.state == "finished" for trial in latest)
