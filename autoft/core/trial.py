"""One training, and the place where it runs."""

from bisect import bisect_right
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, NamedTuple

from autoft.core.space import Params

if TYPE_CHECKING:
    from autoft.core.events import Ran

State = Literal["waiting", "running", "finished", "stopped", "failed"]

# How the reason of a failure begins. Details may follow, as in "exit status 3".
OUT_OF_MEMORY = "out of memory"
TIMEOUT = "timeout"
HUNG = "hung"
SIGNAL = "signal"
EXIT_STATUS = "exit status"
CANCELLED = "cancelled by the user"  # a stop, not a failure
NOT_AS_GIVEN = "it did not train with the values that it was given"
NO_SCORE = "no score"
NOT_FINITE = "NaN or infinite score"
EVALUATION = "the evaluation failed"  # the training is kept, and a resume evaluates it again

TRAIN, EVAL, TEST = "train", "eval", "test"


class Part(NamedTuple):
    """One command of a trial; see search/parts.py."""

    repeat: int
    command: str


FIRST_PART = Part(0, TRAIN)


@dataclass(frozen=True, slots=True)
class Report:
    """One validation."""

    score: float  # NaN where the script's value was not finite
    progress: float  # an epoch or a step where known, else the report's number from 1
    seconds: float | None = None  # since the trial's launch
    total: float | None = None  # the progress at which the training ends, where known


@dataclass(frozen=True)
class Slot:
    """Room for one trial at a time."""

    rank: int = 0
    host: str = ""
    gpu: str = ""  # the ids as the user counts them, with commas; empty on the CPU
    visible: str | None = None  # the trial's CUDA_VISIBLE_DEVICES; None leaves it as it is
    extra: int = 0  # from 1: it is used only while its card is shared; see search/sharing.py
    card: str = ""  # an extra slot's UUID, for the driver

    @property
    def device(self) -> tuple[str, str]:
        """Equal for slots that share hardware. Under srun, each rank may call its GPU 0."""
        return self.host, f"{self.rank}:{self.visible}" if self.gpu else ""


@dataclass(eq=False)
class Trial:
    """Changed only by `History.apply`. Trial 0 is the baseline."""

    id: int
    point: list[float]
    _params: Params
    round: int = 0
    parent: int | None = None  # the trial whose model this one continues
    seed: int | None = None  # for the script's own seed flag
    notes: dict[str, float] = field(default_factory=dict)  # what the policies must remember

    state: State = "waiting"
    curve: list[Report] = field(default_factory=list)
    score: float | None = None  # only a finished trial has one
    seconds: float | None = None  # known once it has ended
    slot: Slot | None = None
    slot_id: int = 0  # the slot's number in its session
    started: float = 0.0  # on the search's clock
    ended_at: float = 0.0  # may be later than `seconds` say
    reason: str = ""  # why it was stopped or failed
    output: str = ""  # a failure's last lines
    saved: bool = False  # whether the script wrote a model
    model: str | None = None  # relative to the output folder; None once removed
    metrics: dict[str, float] = field(default_factory=dict)  # the others, at the score's point
    parts: dict[Part, "Ran"] = field(default_factory=dict)  # where it has several commands
    log: str = ""  # the folder of the command that failed, if that is not the trial's own
    comparable: bool = True  # False if it ran with values that a changed space lacks

    @property
    def params(self) -> Params:
        """A copy, since a caller may well pop a value before passing on the rest."""
        return dict(self._params)

    @property
    def in_space(self) -> bool:
        """False for a trial outside a space that has changed since."""
        return self.comparable and all(abs(x) <= 1 + 1e-9 for x in self.point)

    @property
    def ended(self) -> bool:
        return self.state not in ("waiting", "running")

    def report_by(self, progress: float) -> Report | None:
        """Its latest report at that point of its training."""
        count = bisect_right(self.curve, progress, key=attrgetter("progress"))
        return self.curve[count - 1] if count else None

    @property
    def folder(self) -> str:
        return f"trials/{self.id:04d}"
