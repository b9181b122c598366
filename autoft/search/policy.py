"""The two kinds of policy that a search is made of.

Both may cache, but what they answer follows from the history alone: a resumed search has new ones.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from autoft.core.history import History
from autoft.core.space import Point, key
from autoft.core.trial import CANCELLED, Trial
from autoft.search.divergence import Divergence

if TYPE_CHECKING:
    from numpy.random import Generator

BEST_BET = "best bet"  # a note: by the model, no other new trial promised more
BORROWED = "borrowed"  # a note: the point led an earlier search
ADDED = "added"  # a note: the user asked for this trial, so it runs to its end on any budget
RERUN = "rerun of"  # a note: the stopped trial that this one trains again, to its end


def may_rerun(history: History, trial: Trial) -> bool:
    """A stopped configuration gets one second chance."""
    if trial.reason == CANCELLED or not trial.in_space:
        return False
    if trial.state != "stopped" or len(history.by_params[key(trial.params)]) > 1:
        return False
    return not Divergence(history).has_hit(trial)


@dataclass(frozen=True)
class Proposal:
    point: Point
    notes: dict[str, float] = field(default_factory=dict)  # come back as `Trial.notes`


def rerun_of(trial: Trial) -> Proposal:
    return Proposal(trial.point, {RERUN: trial.id})


class Strategy(Protocol):
    def proposals(self, history: History, rng: Generator) -> Iterator[Proposal]:
        """Points in [-1, 1]^d for the next trial, which gets the first that is not taken."""


class Evaluator:
    """How a point is trained. By default: from scratch, and to the end."""

    def ready(self, history: History) -> bool:
        """Whether a new trial can start now."""
        return True

    def parents(self, history: History) -> Sequence[Trial | None]:
        """Whose model the next trial may continue, the first choice first. None: from scratch."""
        return [None]

    def needed(self, history: History) -> set[int]:
        """The trials whose models something may still start from."""
        return set()

    def second_chance(self, history: History) -> Trial | None:
        """A stopped trial that is worth training again, now that nothing new is left."""
        return None

    def stop_reason(self, history: History, trial: Trial) -> str | None:
        """Why a running trial should end at its latest report; None lets it go on."""
        return None
