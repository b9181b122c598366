"""`autoft.load`: a search's result, from its output folder."""

import os
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autoft.core.errors import InputError
from autoft.core.record import Record
from autoft.core.space import Params
from autoft.reporting.account.constraints import breach
from autoft.reporting.files import table
from autoft.storage import weights
from autoft.storage.journal import read_record

if TYPE_CHECKING:
    import numpy.typing as npt
    import torch


@dataclass(frozen=True)
class Result:
    """A search as it stood when it was read. The `best_` fields are None until a trial finishes."""

    output_dir: Path
    metric: str | None
    mode: str
    best_params: Params | None
    best_score: float | None
    best_model: Path | None
    trials: list[dict[str, Any]] = field(repr=False)
    best_checkpoint: Path | None = None  # the file or folder in `best_model` that has the score

    @classmethod
    def of(cls, record: Record, folder: str | os.PathLike[str]) -> "Result":
        root, best = Path(folder).absolute(), record.history.best
        model = None
        if record.has_best_model:
            model = root / "best_model"
        elif best and best.saved and best.model:
            model = root / best.model
        checkpoint = record.checkpoints.get(best.id) if best and record.has_best_model else None
        return cls(
            root,
            record.metric,
            record.history.mode,
            best.params if best else None,
            best.score if best else None,
            model,
            _rows(record, root),
            model / checkpoint if model and checkpoint else None,
        )

    def _repr_html_(self) -> str:
        """For a notebook."""
        finished = sum(trial["state"] == "finished" for trial in self.trials)
        rows = [
            (f"best {self.metric or 'score'} ({self.mode})", self.best_score),
            *(self.best_params or {}).items(),
            ("trials", f"{len(self.trials)}, of which {finished} finished"),
            ("model", self.best_model or "none was saved"),
            ("report", self.output_dir / "report.html"),
        ]
        cells = (f"<tr><th>{escape(a)}</th><td>{escape(str(b))}</td></tr>" for a, b in rows)
        return f"<table>{''.join(cells)}</table>"

    def state_dict(self, file: str | os.PathLike[str] | None = None) -> "dict[str, torch.Tensor]":
        """The winner's weights on the CPU.

        Args:
            file: A file or folder within `best_model`. By default, the checkpoint that scored.
        """
        if self.best_model is None:
            raise InputError(f"the search in {self.output_dir} has no model of a finished trial")
        return weights.read_weights(
            self.best_model / file if file else self.best_checkpoint or self.best_model
        )

    def arrays(self, file: str | os.PathLike[str] | None = None) -> "dict[str, npt.NDArray[Any]]":
        """The same as numpy arrays."""
        return {name: weights.as_array(tensor) for name, tensor in self.state_dict(file).items()}


def _rows(record: Record, root: Path) -> list[dict[str, Any]]:
    columns, rows = [*table.BEFORE, *table.headings(record), *table.AFTER], []
    metrics = table.metric_headings(record)
    for trial in record.history.trials:
        values = [trial.params.get(param.name) for param in record.entries]
        model = str(root / trial.model) if trial.model else None
        cells = table.row(trial, values, trial.reason or breach(record, trial), model)
        others = {heading: trial.metrics.get(name) for name, heading in metrics.items()}
        rows.append(dict(zip(columns, cells, strict=True)) | others)
    return rows


def load(output_dir: str | os.PathLike[str]) -> Result:
    """The result of a search.

    Args:
        output_dir: Its output folder. The search may be running, or have been moved.
    """
    folder = Path(output_dir).expanduser()
    return Result.of(read_record(folder), folder)
