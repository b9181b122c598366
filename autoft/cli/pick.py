"""`autoft pick`: makes another trial the winner."""

from contextlib import ExitStack
from pathlib import Path

from autoft.cli.common import finished_trial, say
from autoft.core import events
from autoft.core.constraint import Constraint, folded
from autoft.core.errors import InputError
from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.planning.resume import claim_search
from autoft.reporting import formatting
from autoft.reporting.account import facts
from autoft.reporting.account.constraints import breach
from autoft.reporting.files.current import write_results
from autoft.reporting.page.document import write_page
from autoft.storage import checkpoints
from autoft.storage.journal import append_to


def pick(shown: str, choices: list[str]) -> None:
    folder = Path(shown)
    with ExitStack() as cleanup:
        record = claim_search(folder, cleanup)
        trial = _chosen(record, choices, shown)
        model = folder / trial.model if trial.model else None
        if trial.saved and not (model and model.is_dir()):
            raise InputError(
                f"the model of trial {trial.id} was not kept. To train it again, run "
                + formatting.command(["autoft", "retrain", shown, "--trial", str(trial.id)])
            )

        def note(event: events.Event) -> None:
            append_to(folder, event)
            record.apply(event)

        # After a kill between the two events, the journal calls best_model/ out of date.
        note(events.Picked(trial.id))
        checkpoints.publish(model, folder)
        note(events.Published(trial.id))
        write_results(record, folder, shown)
        write_page(record, folder, shown)
    figures = {
        formatting.metric(record): trial.score or 0.0,
        **facts.other_objectives(record, trial),
    }
    listing = ", ".join(f"{name} {formatting.number(x)}" for name, x in figures.items())
    say(f"Trial {trial.id} is now the winner: {listing}.")
    if trial.saved:
        say(f"Its model is in {facts.path(shown, 'best_model')}")


def _chosen(record: Record, choices: list[str], shown: str) -> Trial:
    history = record.history
    if len(choices) == 1 and choices[0].isdecimal():
        trial = finished_trial(record, int(choices[0]), shown)
        if not history.can_win(trial):
            raise InputError(f"trial {trial.id} breaks --constraint: {breach(record, trial)}")
        return trial
    try:
        limits = list(map(Constraint.parse, choices))
    except InputError as error:
        raise InputError(f"the choice is a trial's number, or {error}") from None
    trials = facts.leaders(record, len(history.results))
    figures = {t: {**t.metrics, record.metric or "score": t.score or 0.0} for t in trials}
    for limit in limits:
        values = [x for own in figures.values() if (x := limit.value_in(own)) is not None]
        if not values:
            known = ", ".join(dict.fromkeys(name for own in figures.values() for name in own))
            raise InputError(
                f"no finished trial shows '{limit.name}'; they show: {known or 'nothing'}"
            )
        if not any(map(limit.holds, figures.values())):
            nearest = min(values) if "<" in limit.relation else max(values)
            raise InputError(f"no trial has {limit}; the nearest has {formatting.number(nearest)}")
    meeting = [trial for trial in trials if all(limit.holds(figures[trial]) for limit in limits)]
    if not meeting:
        raise InputError(f"no trial meets all of {', '.join(map(str, limits))}")
    # Under a limit on the score itself, the next objective decides.
    skip = folded(record.metric or "") in {folded(limit.name) for limit in limits}
    return max(
        meeting, key=lambda t: (history.objectives_of(t) or [])[skip:] or [history.signed_score(t)]
    )
