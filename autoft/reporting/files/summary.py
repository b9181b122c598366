"""log_file.txt, trials.csv and best_params.yaml."""

import csv
import io
import os
import re
from pathlib import Path
from weakref import WeakKeyDictionary

import yaml

from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting.account import facts, retraining
from autoft.reporting.account.constraints import breach, none_met
from autoft.reporting.files import table
from autoft.reporting.formatting import exact, printable
from autoft.reporting.masking import masked_params, masker
from autoft.storage.atomic import write_text

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"

# The files are rewritten after every trial, and turning floats into text is most of that work.
_values: WeakKeyDictionary[Trial, tuple[str, list[str]]] = WeakKeyDictionary()


def write_summary(record: Record, folder: Path, shown: str) -> None:
    ended = [trial for trial in record.history.trials if trial.ended]
    best = record.history.best
    write_text(folder / "log_file.txt", _log_file(record, best, ended, shown))
    write_text(folder / "trials.csv", _table(record, ended, shown))
    if best:
        write_text(folder / "best_params.yaml", to_yaml(masked_params(record, best.params)) + "\n")
        command = retraining.retrain_command(record, best, shown)
        if command != retraining.retrain_command(record, best, shown, masker(record)):
            write_text(folder / retraining.RETRAIN, command + "\n", private=True)
        else:
            (folder / retraining.RETRAIN).unlink(missing_ok=True)


def to_yaml(value: object, flow: bool = False) -> str:
    """With `flow`, on one line."""
    style = {"sort_keys": False, "allow_unicode": True, "width": 10**9, "default_flow_style": flow}
    text: str = yaml.dump(value, Dumper=_Dumper, **style)  # type: ignore[call-overload]
    return text.removesuffix("\n").removesuffix("\n...")


def _log_file(record: Record, best: Trial | None, ended: list[Trial], shown: str) -> str:
    mpi = record.session.ranks > 0
    if best is None:
        lines = [none_met(record) or "No trial has finished, so there are no best hyperparameters."]
    else:
        lines = ["The final best hyperparameters:"]
        for name, value in best.params.items():
            lines.append(f"{printable(name)}\t:\t{printable(exact(record, value))}")
        lines.append(f"The final best eval score is {best.score}.")
        if (spread := facts.spread(record, best)) is not None:
            lines.append(f"Its standard deviation over the repeats is {spread:.6g}.")
        lines += facts.test_lines(record, shown)
        where = "./best_model on rank 0" if mpi else "./best_model"
        lines.append(
            f"The final best model parameters are saved as {where} ."
            if best.saved
            else "The best trial saved no model."
        )
    columns = ["saved_params_dir", *(["rank"] if mpi else []), "score", "state"]
    lines.append("\t".join([*map(printable, table.headings(record, columns)), *columns]))
    for trial in ended:
        rank = f"{trial.slot.rank if trial.slot else '-'}\t" if mpi else ""
        score = "-" if trial.score is None else trial.score
        model = printable(_model(trial, shown))
        lines.append(f"{_cells(record, trial)[0]}\t{model}\t{rank}{score}\t{trial.state}")
    return "\n".join(lines) + "\n"


def _table(record: Record, ended: list[Trial], shown: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    metrics = table.metric_headings(record)
    headings = [*table.BEFORE, *table.headings(record), *table.AFTER, *metrics.values()]
    writer.writerow(map(_no_formula, headings))
    reasons = {reason: _no_formula(masker(record)(reason)) for reason in {t.reason for t in ended}}
    for t in ended:
        model = _no_formula(_model(t, shown)) if t.model else "-"
        row = table.row(
            t, _cells(record, t)[1], reasons[t.reason] or _no_formula(breach(record, t)), model
        )
        writer.writerow([*row, *map(t.metrics.get, metrics)])
    return text.getvalue()


def _cells(record: Record, trial: Trial) -> tuple[str, list[str]]:
    """A trial's values for log_file.txt, and for trials.csv."""
    if trial not in _values or len(_values[trial][1]) != len(record.entries):
        texts = {name: exact(record, value) for name, value in trial.params.items()}
        _values[trial] = (
            "\t".join(printable(texts.get(name, "-")) for name in facts.names(record)),
            [_no_formula(texts.get(name, "")) for name in facts.names(record)],
        )
    return _values[trial]


def _model(trial: Trial, shown: str) -> str:
    return os.path.join(shown, trial.model) if trial.model else "-"


def _no_formula(text: str) -> str:
    """Escapes text that a spreadsheet would run as a formula."""
    text = printable(text)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(_NUMBER, text)
    return f"'{text}" if formula else text


class _Dumper(yaml.SafeDumper):
    """Keeps a list on its line, and quotes text that another reader would take for a number."""

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(
    list, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True)
)
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(f"{_NUMBER}$"), list("-+.0123456789")
)
