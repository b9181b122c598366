"""What was observed in a trial, besides its scores."""

from dataclasses import dataclass, field
from typing import Literal

from autoft.core.space import Params

Arrival = Literal[
    "used",  # the script read it from its parser's result
    "copied",  # the script read that result only as a whole, as vars() does
    "unused",  # it was parsed, and never read
    "unreached",  # the same, but the code reads it on a path that this trial did not take
    "overwritten",  # it was parsed, and replaced before it was read
    "given",  # it was in a Python process's command line or variables, and no parser was seen
    "written",  # autoft wrote it into the trial's copy of the code or the config
    "unseen",
]
# The strongest first. Journals of format 2 have the last two.
Evidence = Literal["weights", "steps", "order", "names", "", "matched", "assumed"]


@dataclass(frozen=True)
class Observed:
    """Kept in the journal, so fields hold only what JSON can."""

    python: bool = False  # whether the runtime ran in any process
    trained: bool = False  # whether optimizer steps were seen
    reads_argv: bool = False  # whether the script may read its command line by hand
    no_folder_flag: bool = False  # its parser lacks the folder flag that autoft offered
    values: dict[str, Arrival] = field(default_factory=dict)
    overwritten: Params = field(default_factory=dict)  # what took those values' place
    optimizer: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by setting, step
    lost: str = ""  # a value that did not arrive, with the cause
    series: str = ""  # the shape of the score's series, where there were several
    line: str = ""  # a line of that series
    evidence: str = ""  # why that one
    model: Evidence = ""  # what ties the score to the saved model
    saves: list[str] = field(default_factory=list)  # each model's file, with its validation
    other_series: list[str] = field(default_factory=list)  # a line of each that was not chosen
    data_set: str = ""  # of the score's series, where its name or its line says so
    several_weights: bool = False  # that model's file holds other weights too, such as averaged
    question: bool = False  # the trial has no score, and only the user can settle why
    old_state: list[str] = field(default_factory=list)  # the user's files that it did not see
    errors: list[str] = field(default_factory=list)  # of the runtime's patches


def rates_in_use(observed: Observed, role: str) -> list[float]:
    """The values of a setting that the optimizer had, before any schedule where that is known."""
    initial = observed.optimizer.get(f"initial_{role}")
    by_step = initial or observed.optimizer.get(role, {})
    return sorted({rate for rates in by_step.values() for rate in rates}, reverse=True)
