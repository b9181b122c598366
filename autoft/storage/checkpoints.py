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
from autoft.storage.journal import Journal

BEST = "best_model"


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
        return
    path.chmod(stat.S_IRWXU)  # a script may have copied a read-only folder
    for child in path.iterdir():
        remove(child, within=path)
    path.rmdir()


def publish(model: Path | None, folder: Path, again: bool = False) -> None:
    """Makes best_model/ a real copy of a model. At no instant is it part of one.

    `again`: the journal says that it is this model's already.
    """
    best, new, old = folder / BEST, folder / f".{BEST}.new", folder / f".{BEST}.old"
    try:
        remove(new, folder)
        remove(old, folder)
        if model and again and _holds(best, model):
            return
        if model:
            _copy(model, new)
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
            _copy(target, link) if target.is_dir() else shutil.copy2(target, link)


def _holds(best: Path, model: Path) -> bool:
    """Whether the copy is there already, perhaps with files that the user has added."""
    pairs = [(f, best / f.relative_to(model)) for f in contents(model) if f.is_file()]
    return bool(pairs) and all(copy.is_file() and filecmp.cmp(f, copy) for f, copy in pairs)


def _copy(model: Path, target: Path) -> None:
    target.mkdir()
    for path in contents(model):
        copy = target / path.relative_to(model)
        if path.is_dir():
            copy.mkdir()
            continue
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
                remove(self._folder / trial.folder / MODEL, self._folder)
        best = history.best
        if self._publishes and best and best.id != self._copied:
            self._copied = best.id
            model = self._folder / best.model if best.model else None
            again = record.published == best.id
            if model and again and not model.is_dir():
                return  # the user has cleared trials/, and best_model/ is all there is
            publish(model, self._folder, again)
            self._emit(events.Published(best.id))
