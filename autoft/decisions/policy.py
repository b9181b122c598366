"""The two kinds of policy that a search is made of.

Both may cache, but what they answer follows from the history alone: a resumed search has new ones.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from autoft.values.history import History
from autoft.values.space import Params, Point, key
from autoft.values.trial import Trial

if TYPE_CHECKING:
    from numpy.random import Generator

TO_THE_END = "to the end"  # a note: the trial reruns a stopped one, and is not stopped again


def is_new(history: History, params: Params, parent: int | None = None) -> bool:
    """Whether no trial has trained this configuration from the same start."""
    return all(trial.parent != parent for trial in history.by_params.get(key(params), []))


def may_rerun(history: History, params: Params) -> bool:
    """A stopped configuration gets one second chance."""
    return [trial.state for trial in history.by_params.get(key(params), [])] == ["stopped"]


@dataclass(frozen=True)
class Proposal:
    point: Point
    notes: dict[str, float] = field(default_factory=dict)  # come back as `Trial.notes`


class Strategy(Protocol):
    def propose(self, history: History, rng: Generator) -> Proposal:
        """The next point in [-1, 1]^d. Asked again with the same generator if it is taken."""


class Evaluator:
    """How a point is trained. As it stands: from scratch, and to the end."""

    def ready(self, history: History) -> bool:
        """Whether a new trial can start now."""
        return True

    def parents(self, history: History) -> Sequence[Trial | None]:
        """Whose model the next trial may continue, the first choice first. None: from scratch."""
        return [None]

    def needed(self, history: History) -> set[int]:
        """The trials whose models something may still start from."""
        return set()

    def objection(self, history: History, trial: Trial) -> str | None:
        """Why a running trial should end at its latest report; None lets it go on."""
        return None
