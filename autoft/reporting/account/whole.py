"""The account itself. Working it out loads numpy, so the live view does without it."""

from dataclasses import dataclass

from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account.advice import Advice, advice
from autoft.reporting.account.caveats import caveats
from autoft.reporting.account.gain import Gain, gain
from autoft.reporting.account.importance import influences
from autoft.reporting.account.problems import Problem, problems
from autoft.search.divergence import diverged


@dataclass(frozen=True)
class Account:
    gain: Gain
    diverged: set[Trial]
    problems: list[Problem]
    matters: dict[str, float]  # each parameter whose effect stands out, with its share; most first
    matters_text: str
    no_effect: dict[str, str]  # each parameter that has left the search, with the cause
    advice: Advice
    caveats: list[str]

    @property
    def problems_title(self) -> str:
        """A diverged trial may have finished or been stopped."""
        return "Failed or diverged" if self.diverged else "Failures"


def account_of(record: Record) -> Account:
    history = record.history
    gone = diverged(history)
    found = problems(record, gone)
    # A continued model's score depends on its parent as much as on its own values.
    influence = {} if record.options.continues_models else influences(history, gone)
    blamed = _blamed(found)
    ruinous = blamed["diverges"]  # that is an effect on the score, too
    shares = {n: each.share for n, each in influence.items() if each.stands_out or n in ruinous}
    matters = dict(sorted(shares.items(), key=lambda item: -item[1]))
    return Account(
        gain=gain(record),
        diverged=gone,
        problems=found,
        matters=matters,
        matters_text=_matters_text(record, matters, blamed),
        no_effect=record.dropped,
        advice=advice(record, found, influence),
        caveats=list(caveats(record)),
    )


def _blamed(found: list[Problem]) -> dict[str, set[str]]:
    causes: dict[str, set[str]] = {"diverges": set(), "fails": set()}
    for problem in found:
        names = (condition.name for cause in problem.causes for condition in cause.conditions)
        causes["diverges" if problem.kind == "diverged" else "fails"].update(names)
    return causes


def _matters_text(record: Record, matters: dict[str, float], causes: dict[str, set[str]]) -> str:
    others = [p.name for p in record.space.params if p.count != 1 and p.name not in matters]
    sentences = []
    if matters:
        shares = ", ".join(f"{name} ({max(share, 0.01):.0%})" for name, share in matters.items())
        sentences.append(f"The score depends on {shares}.")
    for outcome, blamed in causes.items():
        if listed := ", ".join(name for name in record.space.names if name in blamed):
            sentences.append(f"Whether a trial {outcome} depends on {listed}.")
    if record.options.continues_models:
        sentences.append("A trial's score also depends on the model that it continued.")
    elif rest := [name for name in others if name not in set().union(*causes.values())]:
        sentences.append(f"So far, no effect stands out from the noise for {', '.join(rest)}.")
    if outside := len(record.history.results) - len(record.history.results_in_space):
        left_out = formatting.count(outside, "trial")
        sentences.append(f"Effects count within the present ranges, which leave out {left_out}.")
    return formatting.printable(" ".join(sentences))
