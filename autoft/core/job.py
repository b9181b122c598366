"""What the scheduler asks of a backend, and what it hears back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from autoft.core.events import Requested
from autoft.core.marks import Marks
from autoft.core.observed import Observed
from autoft.core.recipe import Recipe
from autoft.core.space import Params
from autoft.core.trial import TRAIN


@dataclass(frozen=True)
class TrialSettings:
    """What all jobs on one rank share."""

    recipe: Recipe
    folder: Path  # the output folder, absolute
    search_folder: Path  # has the frozen code; another than `folder` when confirming
    shared: list[str]  # paths that trials write to in place
    starts_from: list[str]  # the user's files that trials are meant to start from
    search_id: str
    timeout: float | None
    cold_start: bool  # never do the script's imports ahead
    merge_streams: bool  # keeps the order of stdout and stderr, but loses which is which
    masker: Callable[[list[str]], Callable[[str], str]]  # hides a command line's secrets


@dataclass(frozen=True)
class Job:
    """One launch of the script. Paths are relative to the output folder."""

    trial: int
    folder: str  # also the job's name in messages
    params: Params
    parent_model: str | None = None
    seed: int | None = None
    metric: str | None = None
    mode: str | None = None  # None while neither the user nor the script has settled it
    keep: bool = True  # False: its model is removed as soon as it ends
    keep_past: float | None = None  # a model whose score is no better will be removed
    series: str = ""  # the shape of the score's series, where an earlier trial has settled it
    rule: str | None = None  # the user's --score
    constrained: tuple[str, ...] = ()  # the metrics that must be found
    may_ask: bool = False  # whether a doubt about the score ends it early: no trial has finished
    may_stop: bool = False  # whether early stopping is on
    parent_checkpoint: str | None = None  # the one that scored, within the parent's model
    random_state: int | None = None  # with one, the run leaves marks, and a control can repeat it
    like: Marks | None = None  # for a control: the marks of the trial that it repeats
    command: str = TRAIN  # or EVAL or TEST, of the training whose folder `parent_model` is
    needs_score: bool = True
    needed: tuple[str, ...] = ()  # if none of these values arrives, the run is ended

    def keeps(self, score: float | None) -> bool:
        """Whether the search may keep the model of this job, if it ends with this score."""
        if score is None or self.keep_past is None:
            return score is not None or not self.needs_score
        return score < self.keep_past if self.mode == "min" else score > self.keep_past


@dataclass(frozen=True)
class Reading:
    """One validation, as the script showed it."""

    score: float  # may be NaN or infinite
    progress: float | None = None  # epochs done where known, else steps
    total: float | None = None  # the progress at which the training ends, where known
    source: str = ""  # "stdout", "autoft.report", or a file's name
    named: tuple[str | None, str] | None = None  # (metric, mode), where autoft.report settles them
    restarts: bool = False  # the readings before this one were of another series
    kept: float | None = None  # the score of the best checkpoint that the script has now


@dataclass(frozen=True)
class Launched:
    """The job's command line, which `autoft check` shows."""

    folder: str
    argv: list[str]


@dataclass(frozen=True)
class Read:
    folder: str
    reading: Reading
    seconds: float


@dataclass(frozen=True)
class Quiet:
    """The job has shown no sign of progress for a while."""

    folder: str
    seconds: float
    preparing: bool  # it computes, and has shown neither a step nor a score yet


@dataclass(frozen=True)
class Load:
    """One reading of a card that may be shared. Memory is in bytes."""

    slot_id: int  # one of the card's
    at: float  # only the time between two readings has a meaning
    steps: dict[str, int]  # so far, of each job on the card, by its folder
    used: int
    total: int
    processes: int  # that compute on the card, whoever has started them
    host_used: float  # the main memory that has gone since the start, for each job
    host_free: int


@dataclass(frozen=True)
class Released:
    """The job's processes are gone, but its result waits for its files to arrive."""

    folder: str


@dataclass(frozen=True)
class Exited:
    """The job's processes are gone. A stopped job has a score if it kept a checkpoint."""

    folder: str
    seconds: float
    score: float | None = None
    metrics: dict[str, float] = field(default_factory=dict, kw_only=True)  # besides the score
    observed: Observed | None = field(default=None, kw_only=True)
    stopped: bool = False  # the script was still running when it was told to stop
    reason: str = ""
    output: str = ""
    source: str = ""
    saved: bool = False
    model: str | None = None
    checkpoint: str | None = None  # the scored checkpoint's path within best_model/, where known

    @property
    def worked(self) -> bool:
        return not (self.stopped or self.reason)


@dataclass(frozen=True)
class Halt:
    """The search must end now: on a signal where `error` is None."""

    error: Exception | None = None


Message = Launched | Read | Quiet | Load | Released | Exited | Halt | Requested
