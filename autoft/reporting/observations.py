"""What autoft observed of a trial: its values, its score's series, and its saved model."""

from collections.abc import Iterator

from autoft.core.observed import Observed, rates_in_use
from autoft.core.record import Record
from autoft.core.space import Params
from autoft.core.vocabulary import role_of
from autoft.reporting import formatting
from autoft.search.arrival import have_one_curve

_ARRIVALS = {
    "used": "parsed, and read by the script",
    "copied": "parsed, and read with all other options",
    "unused": "parsed, but never read",
    "unreached": "parsed, and read only on a path that this trial did not take",
    "overwritten": "parsed, but overwritten before it was read",
    "given": "passed to the script",
    "written": "written into the trial's own copy",
    "unseen": "not seen to arrive",
}
_RESTS_ON = {
    "steps": "no training step between the validation and the save",
    "order": "the order of the saves and the validations",
    "names": "the file's name",
    "matched": "what autoft 0.2.0 saw, which it did not record",
}


def value_lines(params: Params, observed: Observed) -> Iterator[str]:
    if not observed.python:
        yield "not checked: no Python process of the trial could be observed"
        return
    for name, arrival in observed.values.items():
        role = role_of(name)
        rates = rates_in_use(observed, role) if role else []
        in_use = f"; the optimizer has {', '.join(f'{r:g}' for r in rates[:4])}" if rates else ""
        yield f"{name} = {params[name]}: {_ARRIVALS[arrival]}{in_use}"


def series_line(observed: Observed) -> str:
    if not observed.series:
        return "the only one of that name" + (f": {observed.line}" if observed.line else "")
    because = f", because {observed.evidence}" if observed.evidence else ""
    return f"'{observed.series}'{because}" + (f": {observed.line}" if observed.line else "")


def model_line(observed: Observed) -> str:
    if observed.model == "weights":
        return "The score is proved to be the saved model's: those very weights were evaluated."
    rests_on = _RESTS_ON.get(observed.model)
    if rests_on:
        return f"That the score is the saved model's rests on {rests_on}; it is not proved."
    return "Nothing shows which validation the saved model is of."


def notes(observed: Observed) -> Iterator[str]:
    if observed.old_state:
        names = ", ".join(observed.old_state).replace("[0-9]*", "*")
        yield f"Trials ran without your {names}, since the script would go on from that old run."
    if observed.data_set in ("test", "train"):
        yield f"The score is of the {observed.data_set} set, so it is no fair figure for new data."
    for error in observed.errors:
        yield f"A part of the script could not be observed: {error}"


def summary_notes(record: Record) -> Iterator[str]:
    """Which checkpoint has the score, and in one line what could not be checked."""
    best = record.history.best
    if best is None:
        return
    if record.checkpoints.get(best.id, ".") != "." and record.has_best_model:
        path = formatting.printable(record.checkpoints[best.id])
        yield f"The checkpoint that scored is best_model/{path}"
    observed = record.observed.get(best.id)
    if observed is None:
        return
    if not observed.python:
        yield (
            "Not checked, since no Python process could be observed: that the values arrived, "
            "and that the score is the saved model's."
        )
        return
    if best.saved and not record.options.score and observed.model != "matched":
        yield model_line(observed)
    yield from (formatting.safe(record, note) for note in notes(observed))
    if observed.several_weights and observed.line:
        line = formatting.safe(record, observed.line)
        yield f"The checkpoint holds several sets of weights. The score is of those in: {line}"
    unchecked = [f"that {name} arrived" for name, how in observed.values.items() if how == "unseen"]
    if have_one_curve([trial for trial in record.history.results if trial.score is not None]):
        yield "All finished trials had the very same scores: the tuned values made no difference."
    if unchecked:
        yield formatting.printable(f"Not checked: {', and '.join(unchecked)}.")
    for name in observed.values:
        arrivals = {seen.values.get(name) for seen in record.observed.values()}
        if arrivals <= {"unused", "unreached", None}:
            yield formatting.printable(
                f"The script never used {name}, so its best value is chance."
            )
