"""What `autoft confirm` found, in plain words."""

from autoft.core.events import Confirmed
from autoft.core.record import Record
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


def verdict_lines(record: Record) -> list[str]:
    """The evidence, then the verdict. Empty unless the current winner was confirmed."""
    found, best = record.confirmed, record.history.best
    if found is None or best is None or found.trial != best.id:
        return []
    if found.trial == 0:  # the winner is the baseline
        return _leader_lines(record, found)
    pairs = sum(None not in pair for pair in zip(found.winner, found.baseline, strict=False))
    seeds = formatting.count(len(found.seeds), "fresh seed")
    if pairs < len(found.seeds):
        seeds = f"the {pairs} of {seeds} where both finished"
    lines = []
    if found.verdict == "unstable":
        lines.append(
            f"Of {len(found.seeds)} fresh seeds, the winner failed on {found.winner.count(None)} "
            f"and your starting values on {found.baseline.count(None)}."
        )
    if found.winner_mean is not None and found.baseline_mean is not None:
        lines.append(
            f"Mean {formatting.metric(record)} on {seeds}: "
            f"{formatting.number(found.winner_mean)} for the winner, "
            f"{formatting.number(found.baseline_mean)} for your starting values."
        )
    if found.difference is not None:
        text = f"The winner is {facts.difference_text(record, found.difference)} on average"
        if found.interval:
            ends = sorted(found.interval, key=lambda end: record.history.sign * end)
            worst, most = (facts.difference_text(record, end) for end in ends)
            text += f" (95% interval: {worst} to {most})"
        lines.append(f"{text}.")
    return [*lines, _VERDICTS[found.verdict], *_leader_lines(record, found)]


def _leader_lines(record: Record, found: Confirmed) -> list[str]:
    if not found.leaders:
        return []
    means = ", ".join(f"{formatting.number(mean)} (trial {n})" for n, mean in found.leaders)
    first = record.history.trials[found.leaders[0][0]]
    lines = [f"The leaders' means: {means}."]
    if found.lead_interval:
        ends = sorted(found.lead_interval, key=lambda end: record.history.sign * end)
        least, most = (facts.difference_text(record, end) for end in ends)
        sure = "beyond the noise" if found.lead_is_sure else "but its lead may be noise"
        lines.append(
            f"Trial {first.id} is the best on average, {sure} "
            f"(98% interval against the second: {least} to {most})."
        )
    if first is not record.history.best:
        settings = " ".join(formatting.settings(record, first.params))
        model = f"Its model is in {first.model}" if first.model else "Its model was not kept"
        lines.append(f"Its values: {settings}. {model}; best_model/ stays trial {found.trial}'s.")
    return lines
