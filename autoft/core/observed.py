"""What was observed in a trial, besides its scores."""

from dataclasses import dataclass, field
from typing import Any, Literal

from autoft.core.marks import Marks

Arrival = Literal[
    "parsed",  # by the script's parser. Journals of format 2 have other words for this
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
    no_folder_flag: bool = False  # its parser lacks the folder flag that autoft offered
    values: dict[str, Arrival] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)  # those that did not arrive, and why
    in_use: dict[str, list[float]] = field(default_factory=dict)  # tuned numbers, where they act
    optimizer: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # rates, by step
    marks: Marks = field(default_factory=dict)  # only while a control may be needed
    on_gpu: bool = False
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

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Observed":
        """From a journal, which may have fields that an earlier autoft used."""
        return cls(**{name: stored[name] for name in stored if name in cls.__dataclass_fields__})


def rates_in_use(observed: Observed) -> list[float]:
    """The optimizer's learning rates, before any schedule where that is known."""
    by_step = observed.optimizer.get("initial_lr") or observed.optimizer.get("lr", {})
    return sorted({rate for rates in by_step.values() for rate in rates}, reverse=True)
