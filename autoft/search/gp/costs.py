"""What a trial costs before it has shown anything."""

import statistics
from collections.abc import Sequence

from autoft.core.trial import Trial

LEAST_START_UP = 0.05  # of a training's time


def start_up_share(finished: Sequence[Trial]) -> float:
    """The share of a training's time that passes before it trains. Coarse, so jitter is lost."""
    shares = []
    for trial in finished:
        if not (trial.curve and trial.seconds):
            continue
        first, last = trial.curve[0], trial.curve[-1]
        if first.seconds and last.seconds and last.progress > first.progress:
            pace = (last.seconds - first.seconds) / (last.progress - first.progress)
            shares.append((first.seconds - pace * first.progress) / trial.seconds)
    share = round(statistics.median(shares) * 5) / 5 if shares else 0.0
    return min(max(share, LEAST_START_UP), 0.8)
