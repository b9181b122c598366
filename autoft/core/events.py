"""Everything that can happen in a search. The journal holds one event a line.

Fields hold only what JSON can. `at` is on the search's clock, which stands still between sessions.
"""

from dataclasses import dataclass, field
from typing import Any

from autoft.core.marks import Marks
from autoft.core.space import Params, Value
from autoft.core.trial import State

FORMAT = 3  # each format adds events, and fields with defaults, to the one before

Earlier = list[tuple[Params, float]]  # another search's results, best first; higher is better


@dataclass(frozen=True)
class Opened:
    """The first line: what makes this search the one that it is."""

    format: int
    id: str
    utc: str
    space: list[dict[str, Any]]  # of Param
    recipe: dict[str, Any]  # of Recipe
    request: dict[str, Any]  # the script, its arguments and the fixed values, as the user gave them
    earlier: list[Earlier] = field(default_factory=list)
    git: dict[str, Any] = field(default_factory=dict)  # the script's commit, and whether dirty


@dataclass(frozen=True)
class Session:
    """autoft took up the search, for the first time or again."""

    utc: str
    at: float
    options: dict[str, Any]  # of Options
    slots: list[dict[str, Any]]  # of Slot
    ranks: int  # 0 without MPI
    script_digest: str
    recipe: dict[str, Any] = field(default_factory=dict)  # its fields, as they are now
    space: list[dict[str, Any]] = field(default_factory=list)  # as it is now; of Param
    param_file: str = ""  # where that space was read


@dataclass(frozen=True)
class Named:
    """The script's first `autoft.report` told what the score is."""

    metric: str | None
    mode: str


@dataclass(frozen=True)
class Proposed:
    trial: int
    point: list[float]
    params: Params
    parent: int | None = None
    seed: int | None = None
    notes: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Started:
    trial: int
    slot_id: int = 0
    at: float = 0.0


@dataclass(frozen=True)
class Reported:
    trial: int
    score: float | None  # None: not finite
    progress: float
    seconds: float | None = None
    total: float | None = None
    at: float | None = None  # where `seconds` add up several commands, or leave out shared time


@dataclass(frozen=True)
class Ran:
    """One command of a trial that has several, or its test."""

    trial: int
    repeat: int
    command: str
    score: float | None
    seconds: float
    source: str = ""
    model: str | None = None
    checkpoint: str | None = None
    observed: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    reason: str = ""  # why a test has no score


@dataclass(frozen=True)
class Restarted:
    """The trial's reports so far were of another series than the score's, and do not count."""

    trial: int


@dataclass(frozen=True)
class Ended:
    trial: int
    state: State
    score: float | None = None
    seconds: float | None = None
    reason: str = ""
    output: str = ""
    source: str = ""  # where the score was read, and by which rule
    saved: bool = False
    model: str | None = None
    checkpoint: str | None = None  # the file or folder in that model that has the score
    observed: dict[str, Any] = field(default_factory=dict)  # of Observed
    metrics: dict[str, float] = field(default_factory=dict)  # the others, at the score's point
    at: float | None = None  # `seconds` leave out shared imports, shared time and a hang
    log: str = ""


@dataclass(frozen=True)
class Requeued:
    """The attempt tells nothing about its parameters, so the trial waits to run again."""

    trial: int


@dataclass(frozen=True)
class Discarded:
    """Nothing needs the trial's model any more."""

    trial: int


@dataclass(frozen=True)
class Published:
    """best_model/ holds this trial's model, or is absent because the trial saved none."""

    trial: int


@dataclass(frozen=True)
class Picked:
    """The user has made this trial the winner."""

    trial: int


@dataclass(frozen=True)
class Retired:
    """The slot's hardware fails on a configuration that finished elsewhere."""

    slot_id: int
    reason: str


@dataclass(frozen=True)
class Shared:
    """The slot's card takes this many trials from now on; see search/sharing.py."""

    slot_id: int
    trials: int | None  # None: as many as before, once a trial has run alone
    reason: str


@dataclass(frozen=True)
class Controlled:
    """A finished trial ran once more with one value changed; see search/effects.py."""

    name: str
    value: Value
    trial: int
    marks: Marks
    seconds: float
    failed: bool = False


@dataclass(frozen=True)
class Dropped:
    """The parameter has no effect, and leaves the search."""

    name: str
    cause: str


@dataclass(frozen=True)
class Requested:
    """The user steers the search: "add" has `params`, "cancel" a `trial`, and "stop" neither."""

    id: str
    action: str
    params: Params = field(default_factory=dict)
    trial: int = 0


@dataclass(frozen=True)
class Closed:
    """The session ended in good order. `why` is one of DONE, or a reason to resume."""

    at: float
    why: str
    detail: str = ""


BUDGET_SPENT = "budget spent"
SPACE_USED_UP = "space used up"
DONE = (BUDGET_SPENT, SPACE_USED_UP)
STOPPED = "stopped"  # by `autoft stop`
INTERRUPTED = "interrupted"
ALL_FAILING = "all failing"
FAULT = "fault"  # a full disk, an error on a rank, no GPU left


@dataclass(frozen=True)
class Confirmed:
    """The winner and the baseline, trained again on the same fresh seeds."""

    trial: int
    seeds: list[int]
    winner: list[float | None]  # a score for each seed; None where it failed
    baseline: list[float | None]
    verdict: str  # "better", "worse", "noise", "unstable", "seed ignored" or "too few"
    winner_mean: float | None = None  # means are over the seeds on which both finished
    baseline_mean: float | None = None
    difference: float | None = None  # winner minus baseline
    interval: list[float] | None = None  # 95%, around the difference
    # With --top: each leader's trial and mean score, the best first, and whether its lead is sure.
    leaders: list[tuple[int, float]] = field(default_factory=list)
    lead_is_sure: bool = False
    lead_interval: list[float] | None = None  # of its difference from the second


TrialEvent = Named | Proposed | Started | Reported | Ran | Restarted | Ended | Requeued | Discarded
SearchEvent = Opened | Session | Published | Retired | Requested | Closed | Confirmed
Event = TrialEvent | SearchEvent | Controlled | Dropped | Picked | Shared
