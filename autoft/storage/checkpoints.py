"""Copying and removing models."""

import filecmp
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from autoft.core import events
from autoft.core.recipe import MODEL
from autoft.core.record import Record
from autoft.storage import selection
from autoft.storage.journal import Journal
from autoft.storage.kinds import is_log, is_training_state, is_weights

BEST = "best_model"
_LARGE_BYTES = 1 << 20


def contents(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The folders and plain files below a folder, through links, leaving out loops."""
    above = (*above, folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.is_file():
            yield path
        elif path.is_dir() and not any(seen.is_relative_to(path.resolve()) for seen in above):
            yield path
            yield from contents(path, above)


def remove(path: Path, within: Path) -> None:
    """Removes a link itself, never what it points to, and nothing that lies outside `within`."""
    if not path.parent.resolve().is_relative_to(within.resolve()):
        return
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    else:
        _remove_folder(str(path))


def make_writable(folder: str) -> None:
    """A script may have copied a read-only folder."""
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        os.chmod(folder, stat.S_IRWXU)


def _remove_folder(folder: str) -> None:
    make_writable(folder)
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            _remove_folder(entry.path)
        else:
            os.unlink(entry.path)
    os.rmdir(folder)


def move(file: Path, target: Path) -> None:
    """To another disk, a link is moved as what it points to, since that disk may hold none."""
    if file.lstat().st_dev == target.parent.stat().st_dev or not file.is_symlink():
        shutil.move(file, target)
    elif file.is_dir():
        _copy(_all_of(file), target)
    elif file.exists():
        shutil.copy2(file, target)


def discard(trial_dir: Path, within: Path) -> None:
    """Removes a trial's model, and its checkpoints wherever else it wrote them. Logs stay."""
    for training in [trial_dir, *_repeats(trial_dir)]:
        remove(training / MODEL, within)
    for parent, _, names in os.walk(trial_dir):
        for path in (Path(parent, name) for name in names):
            name = path.relative_to(trial_dir)
            is_large = len(name.parts) > 1 and path.lstat().st_size > _LARGE_BYTES
            if is_weights(name) or is_training_state(name) or (is_large and not is_log(name)):
                remove(path, within)


def publish(model: Path | None, folder: Path, again: bool = False, name: str = BEST) -> None:
    """Makes best_model/ a real copy of a model. At no instant is it part of one.

    `again`: the journal says that it is this model's already.
    """
    best, new, old = folder / name, folder / f".{name}.new", folder / f".{name}.old"
    try:
        remove(new, folder)
        remove(old, folder)
        files = _selected(model) if model else {}
        if again and _holds(best, files):
            return
        if model:
            _copy(files, new)
        if os.path.lexists(best):
            best.rename(old)
        if model:
            new.rename(best)
    finally:
        remove(new, folder)
        remove(old, folder)


def cut_ties(model: Path, folder: Path) -> None:
    """Replaces links to other trials' files with copies, since those trials may be removed."""
    for link in [path for path in model.rglob("*") if path.is_symlink() and path.exists()]:
        target = link.resolve()
        if target.is_relative_to(folder) and not target.is_relative_to(model):
            link.unlink()
            _copy(_all_of(target), link) if target.is_dir() else shutil.copy2(target, link)


def _all_of(folder: Path) -> dict[Path, Path]:
    return {path.relative_to(folder): path for path in contents(folder)}


def files_of_training(folder: Path) -> dict[Path, Path]:
    """What best_model/ would hold of it, each with its source."""
    inner = folder / MODEL / BEST
    model = inner if inner.is_dir() and any(inner.iterdir()) else folder / MODEL
    return _selected(model) if model.is_dir() else {}


def _repeats(trial_dir: Path) -> list[Path]:
    return sorted(path for path in trial_dir.glob("*=*") if path.is_dir())


def _selected(model: Path) -> dict[Path, Path]:
    """Each path in best_model/, with its source. With repeats, `model` is the trial's folder."""
    if model.name not in (MODEL, BEST):
        return {
            training.name / name: source
            for training in _repeats(model)
            for name, source in files_of_training(training).items()
        }
    trial_dir = model.parents[1] if model.name == BEST else model.parent
    chosen = selection.read(model, trial_dir)
    if chosen is None:
        return _all_of(model)
    for name, source in list(chosen.items()):
        if source.is_dir():  # a link to a folder
            chosen |= {name / inner: path for inner, path in _all_of(source).items()}
    return chosen


def _holds(best: Path, files: dict[Path, Path]) -> bool:
    """Whether the copy is there already, perhaps with files that the user has added."""
    pairs = [(source, best / name) for name, source in files.items() if source.is_file()]
    return bool(pairs) and all(copy.is_file() and filecmp.cmp(f, copy) for f, copy in pairs)


def _copy(files: dict[Path, Path], target: Path) -> None:
    target.mkdir()
    for name, path in files.items():
        copy = target / name
        (copy if path.is_dir() else copy.parent).mkdir(parents=True, exist_ok=True)
        if not path.is_file():
            continue
        copy.touch(stat.S_IRUSR | stat.S_IWUSR)  # it may be private
        shutil.copyfile(path, copy)
        with copy.open("r+b") as file:
            os.fsync(file.fileno())
        shutil.copystat(path, copy)


class ModelKeeper:
    """Makes the models on disk agree with the record: at its first update, all of them."""

    def __init__(
        self, folder: Path, journal: Journal, emit: Callable[[events.Event], None], publishes: bool
    ) -> None:
        self._folder, self._journal, self._emit = folder, journal, emit
        self._publishes = publishes
        self._copied: int | None = None
        self._caught_up = False

    def update(self, record: Record, news: list[events.Event]) -> None:
        history = record.history
        discarded = [history.trials[e.trial] for e in news if isinstance(e, events.Discarded)]
        if not self._caught_up:
            discarded, self._caught_up = history.results, True
        self._journal.sync()  # a power cut must not bring back a trial whose model is gone
        for trial in discarded:
            if trial.saved and trial.model is None:
                discard(self._folder / trial.folder, self._folder)
        best = history.best
        if best is None and self._copied is not None:  # the scores were found to mean nothing
            self._copied = None
            publish(None, self._folder)
        if self._publishes and best and best.id != self._copied:
            self._copied = best.id
            model = self._folder / best.model if best.model else None
            again = record.published == best.id
            if model and again and not model.is_dir():
                return  # the user has cleared trials/, and best_model/ is all there is
            publish(model, self._folder, again)
            self._emit(events.Published(best.id))
