"""visualization/: each trial's curve, the HParams table, and the best values so far."""

import struct
import time
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from autoft.core.record import Record
from autoft.core.space import Param, is_number
from autoft.core.trial import Report, Trial
from autoft.reporting import formatting

SUFFIX = ".autoft"
Entry = dict[str, Any]  # the fields of a Summary.Value


@dataclass
class _Written:
    """How much of a trial its run holds."""

    path: Path
    curve: list[Report]  # a trial that starts again gets a new list
    reports: int = 0
    ended: bool = False


class TensorBoardWriter:
    """The first update rewrites every run, since a crash may have left stale events."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "visualization"
        self._active = find_spec("tensorboard") is not None
        self._trials: dict[int, _Written] = {}
        self._tuning: Path | None = None
        self._results = 0
        self._best: Trial | None = None

    def update(self, record: Record) -> None:
        if not self._active:
            return
        for trial in list(record.history.trials):
            if trial.curve or trial.ended or trial.id in self._trials:
                self._write_trial(record, trial)
        self._write_best(record)

    def _write_trial(self, record: Record, trial: Trial) -> None:
        written = self._trials.get(trial.id)
        if written is None or written.curve is not trial.curve:
            written = _Written(_new_run(self._folder / trial.folder), trial.curve)
            self._trials[trial.id] = written
            _append(
                written.path, [(0, _wall_time(record, trial, 0), _session_start(record, trial))]
            )
        if written.ended:
            return
        written.ended = trial.ended
        name, points = formatting.metric(record), []
        for report in written.curve[written.reports :]:
            written.reports += 1
            entry = {"tag": f"curve/{name}", "simple_value": report.score}
            points.append((written.reports, _wall_time(record, trial, report.seconds), entry))
        if written.ended and trial.score is not None:
            entry = {"tag": f"final/{name}", "simple_value": trial.score}
            points.append((written.reports, _wall_time(record, trial, trial.seconds), entry))
        if written.ended:
            status = "STATUS_FAILURE" if trial.state == "failed" else "STATUS_SUCCESS"
            entry = _hparams("session_end_info", {"status": status})
            points.append((0, _wall_time(record, trial, trial.seconds), entry))
        _append(written.path, points)

    def _write_best(self, record: Record) -> None:
        """One step for each finished trial. Failures are left out: a resume may retry them."""
        history, points = record.history, []
        self._tuning = self._tuning or _new_run(self._folder)
        finished = [trial for trial in history.results if trial.score is not None]
        for trial in finished[self._results :]:
            self._results += 1
            best = self._best = max(self._best or trial, trial, key=history.rank)
            entries = [{"tag": "hyperparameter_tuning/best_eval_value", "simple_value": best.score}]
            entries += [
                _value(record, p, best) for p in record.space.params if p.name in best.params
            ]
            points += [
                (self._results, _wall_time(record, trial, trial.seconds), e) for e in entries
            ]
        _append(self._tuning, points)


def _wall_time(record: Record, trial: Trial, seconds: float | None) -> float:
    """The search's clock, counted from its first start."""
    return datetime.fromisoformat(record.opened.utc).timestamp() + trial.started + (seconds or 0.0)


def _value(record: Record, param: Param, best: Trial) -> Entry:
    tag, value = (
        f"hyperparameter_tuning/{formatting.printable(param.name)}",
        best.params[param.name],
    )
    if all(isinstance(choice, int | float) for choice in param.values):
        return {"tag": tag, "simple_value": float(value)}
    # Text is read as Markdown, in which an indented line is literal.
    text = f"    {formatting.printable(formatting.exact(record, value))}".encode()
    tensor = {"dtype": "DT_STRING", "string_val": [text]}
    return {"tag": tag, "tensor": tensor, "metadata": {"plugin_data": {"plugin_name": "text"}}}


def _session_start(record: Record, trial: Trial) -> Entry:
    from google.protobuf.struct_pb2 import Value

    values = {
        formatting.printable(name): Value(number_value=value)
        if is_number(value)
        else Value(string_value=formatting.printable(formatting.exact(record, value)))
        for name, value in trial.params.items()
    }
    return _hparams("session_start_info", {"hparams": values, "group_name": f"{trial.id:04d}"})


def _hparams(kind: str, fields: dict[str, Any]) -> Entry:
    from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

    content = HParamsPluginData(**{kind: fields}).SerializeToString()
    metadata = {"plugin_data": {"plugin_name": "hparams", "content": content}}
    return {"tag": f"_hparams_/{kind}", "tensor": {"dtype": "DT_FLOAT"}, "metadata": metadata}


def _new_run(run: Path) -> Path:
    """An empty run. Its file has a new name, so that a running TensorBoard reads from its start."""
    run.mkdir(parents=True, exist_ok=True)
    for old in run.glob(f"events.out.tfevents.*{SUFFIX}"):
        old.unlink()
    return run / f"events.out.tfevents.{time.time_ns()}{SUFFIX}"


def _append(path: Path, points: list[tuple[int, float, Entry]]) -> None:
    """TFRecords, framed here: TensorBoard's own writer imports TensorFlow where it finds it."""
    if not points:
        return
    from tensorboard.compat.proto.event_pb2 import Event

    with path.open("ab") as file:
        for step, wall, entry in points:
            data = Event(step=step, wall_time=wall, summary={"value": [entry]}).SerializeToString()
            size = struct.pack("<Q", len(data))
            file.write(size + _checksum(size) + data + _checksum(data))


def _checksum(data: bytes) -> bytes:
    """CRC-32C, rotated and offset as the format has it."""
    table, crc = _crc_table(), 0xFFFFFFFF
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@cache
def _crc_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [crc >> 1 ^ (0x82F63B78 if crc & 1 else 0) for crc in table]
    return table
