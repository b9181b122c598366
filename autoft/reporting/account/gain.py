"""How much better the winner is than the starting values, and whether that has been confirmed."""

from dataclasses import dataclass

from autoft.core.events import Confirmed
from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts

_VERDICTS = {
    "better": "The gain is real: the winner beats your starting values on fresh seeds.",
    "worse": "The gain is not real: on fresh seeds the winner is worse than your starting values.",
    "noise": "The gain is within the noise: the seed alone can explain it.",
    "seed ignored": "The script ignored the seed: every seed gave the same score, "
    "so these runs tell nothing about noise.",
    "unstable": "The gain cannot be trusted: the winner fails more often than the start.",
    "too few": "Too few runs finished to tell whether the gain is real.",
}
_WITHOUT_A_GAIN = {"worse": "That is more than noise.", "noise": "That may be noise."}


@dataclass(frozen=True)
class Gain:
    """Once `confirm` has measured it, the figure is that one: the search's own is too high."""

    figure: str  # "0.05 better", "none" or "unknown"
    detail: str  # continues a figure such as the first; after the others, a sentence of its own
    verdict: str = ""  # whether it is more than noise
    unchecked: bool = False  # whether `confirm` is due
    evidence: tuple[str, ...] = ()  # what `confirm` found

    @property
    def sentence(self) -> str:
        if self.figure in ("none", "unknown"):
            return self.detail
        return f"Gain: {self.figure} {self.detail}"

    def verdict_in(self, shown: str) -> str:
        """With the command that checks it, where that is due."""
        confirm = formatting.command(["autoft", "confirm", shown])
        return f"{self.verdict} To check it, run: {confirm}" if self.unchecked else self.verdict


def confirmed(record: Record) -> Confirmed | None:
    """Only if it is about the current winner."""
    found, best = record.confirmed, record.history.best
    return found if found and best and found.trial == best.id else None


def in_the_search(record: Record) -> float | None:
    """The best score minus the baseline's. An improved loss gives a negative gain."""
    best, start = record.history.best, facts.baseline_score(record)
    return None if best is None or best.score is None or start is None else best.score - start


def gain(record: Record) -> Gain:
    best, found, own = record.history.best, confirmed(record), in_the_search(record)
    evidence = (*_against_the_start(record, found), *_leaders(record, found)) if found else ()
    verdict = _VERDICTS[found.verdict] if found and found.trial else ""
    remark = _longer_training(record, best) if best and best.parent is not None else ""
    if own is not None and not record.history.can_win(record.history.trials[0]):
        remark += " They break a constraint, so they cannot win."
    if own is not None and record.history.sign * own < 0:  # so it was not chosen for its score
        verdict = _WITHOUT_A_GAIN.get(found.verdict if found else "noise", verdict)
    if found and found.trial and found.difference is not None:
        detail = f"than your starting values, on average over {_seeds(found)}"
        if found.interval:
            detail += f" (95% interval: {_interval(record, found.interval)})"
        figure = _difference(record, found.difference)
        return Gain(figure, f"{detail}.{remark}", verdict, evidence=evidence)
    if own is None:
        trials = record.history.trials
        outcome = "failed" if trials and trials[0].state == "failed" else "have not finished"
        detail = f"Your starting values {outcome}, so the gain is unknown."
        return Gain("unknown", detail, verdict, evidence=evidence)
    if own == 0:
        return Gain("none", "No trial has beaten your starting values.", verdict, evidence=evidence)
    start = formatting.number(facts.baseline_score(record) or 0.0)
    detail = f"than your starting values ({start}).{remark}"
    verdict = verdict or "The gain may be noise."
    return Gain(_difference(record, own), detail, verdict, found is None, evidence)


def _difference(record: Record, difference: float) -> str:
    side = "better" if record.history.sign * difference >= 0 else "worse"
    return f"{formatting.number(abs(difference), 4)} {side}"


def _interval(record: Record, ends: list[float]) -> str:
    ends = sorted(ends, key=lambda end: record.history.sign * end)
    return " to ".join(_difference(record, end) for end in ends)


def _longer_training(record: Record, best: Trial) -> str:
    """A trial that continues a model trains for one epoch."""
    first, *later = record.history.chain(best)
    baseline = record.history.trials[0]
    counts_epochs = all(link.curve and link.curve[-1].progress == 1 for link in later)
    if not (counts_epochs and first.curve and baseline.curve):
        more = formatting.count(len(later), "more epoch")
        return f" This compares a training plus {more} with a training alone."
    epochs = formatting.count(first.curve[-1].progress + len(later), "epoch")
    return f" This compares {epochs} with {baseline.curve[-1].progress:g}."


def _seeds(found: Confirmed) -> str:
    pairs = sum(None not in pair for pair in zip(found.winner, found.baseline, strict=False))
    seeds = formatting.count(len(found.seeds), "fresh seed")
    return seeds if pairs == len(found.seeds) else f"the {pairs} of {seeds} where both finished"


def _against_the_start(record: Record, found: Confirmed) -> list[str]:
    if found.trial == 0:  # the winner is the baseline
        return []
    if found.verdict == "unstable":
        return [
            f"Of {len(found.seeds)} fresh seeds, the winner failed on {found.winner.count(None)} "
            f"and your starting values on {found.baseline.count(None)}."
        ]
    if found.winner_mean is None or found.baseline_mean is None:
        return []
    return [
        f"Mean {formatting.metric(record)} on {_seeds(found)}: "
        f"{formatting.number(found.winner_mean)} for the winner, "
        f"{formatting.number(found.baseline_mean)} for your starting values."
    ]


def _leaders(record: Record, found: Confirmed) -> list[str]:
    if not found.leaders:
        return []
    means = ", ".join(f"{formatting.number(mean)} (trial {n})" for n, mean in found.leaders)
    first = record.history.trials[found.leaders[0][0]]
    lines = [f"The leaders' means: {means}."]
    if found.lead_interval:
        sure = "beyond the noise" if found.lead_is_sure else "but its lead may be noise"
        lines.append(
            f"Trial {first.id} is the best on average, {sure} "
            f"(98% interval against the second: {_interval(record, found.lead_interval)})."
        )
    if first is not record.history.best:
        settings = " ".join(formatting.settings(record, first.params))
        model = (
            f"Its model is the output folder's {first.model}"
            if first.model
            else "Its model was not kept"
        )
        lines.append(f"Its values: {settings}. {model}; best_model/ stays trial {found.trial}'s.")
    return lines
