"""What autoft observed of a trial: its values, its score's series, and its saved model."""

from collections.abc import Iterator

from autoft.core.observed import Observed, rates_in_use
from autoft.core.record import Record
from autoft.core.space import Params
from autoft.core.vocabulary import role_of
from autoft.reporting import formatting
from autoft.search.effects import effects

_ARRIVALS = {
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
    for name in (name for name in observed.values if name in params):
        how = observed.missing.get(name) or _ARRIVALS.get(observed.values[name], "parsed")
        places = [place for place, numbers in observed.in_use.items() if params[name] in numbers]
        rates = rates_in_use(observed) if role_of(name) == "lr" else []
        if rates:
            how += f"; the optimizer has {', '.join(f'{rate:g}' for rate in rates[:4])}"
        elif places:
            how += f"; it is {places[0]}"
        yield f"{name} = {params[name]}: {how}"


def dropped_line(record: Record, name: str, cause: str) -> str:
    return formatting.safe(record, f"{name} has no effect, so it has left the search: {cause}.")


def series_line(observed: Observed) -> str:
    if not observed.series:
        return "the only one of that name" + (f": {observed.line}" if observed.line else "")
    because = f", because {observed.evidence}" if observed.evidence else ""
    return f"'{observed.series}'{because}" + (f": {observed.line}" if observed.line else "")


def model_line(record: Record, observed: Observed) -> str:
    if record.options.eval:
        return "The score is that of --eval, which was given the saved model."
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
    yield from (dropped_line(record, name, cause) for name, cause in record.dropped.items())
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
        yield model_line(record, observed)
    yield from (formatting.safe(record, note) for note in notes(observed))
    if observed.several_weights and observed.line:
        line = formatting.safe(record, observed.line)
        yield f"The checkpoint holds several sets of weights. The score is of those in: {line}"
    for name, effect in effects(record, closing=True).items() if record.marked else []:
        if effect.state == "unknown":
            yield formatting.safe(record, f"{name} is not shown to act: {effect.why}.")
        elif effect.control:
            yield formatting.safe(record, f"{name} is not shown to act: its control has not run.")
