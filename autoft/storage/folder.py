"""Taking an output folder for a search."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autoft.core.errors import InputError
from autoft.storage import journal, lock

TOKEN = ".session"  # ranks that can read it share the disk
CONFIG = "config.json"


def new_name() -> str:
    """A default folder that no other search has, created here."""
    stem = time.strftime("output_%Y%m%d%H%M%S")
    for name in itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2))):
        with _writing(Path(name)), suppress(FileExistsError):
            os.mkdir(name)
            break
    return name


def holds_search(folder: Path) -> bool:
    """False for a start that did not get as far as the journal's head."""
    path = folder / journal.NAME
    return path.is_file() and (len(journal.read_events(folder)) > 1 or (folder / "trials").exists())


@contextmanager
def claim(folder: Path, *, resume: bool, ours: bool = False) -> Iterator[None]:
    """Creates and locks the folder. If no search begins in it, what was created is removed."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    if ours:
        made.append(folder)
    with _writing(folder):
        if folder.exists() and not lock.is_held(folder):
            _check(folder, resume)  # before the lock file is put among someone else's files
        folder.mkdir(parents=True, exist_ok=True)
    with lock.hold(folder):
        _check(folder, resume)
        try:
            yield
        finally:
            with suppress(OSError):
                (folder / TOKEN).unlink(missing_ok=True)
                if not (folder / journal.NAME).exists():
                    (folder / lock.NAME).unlink(missing_ok=True)
                    for path in made:
                        path.rmdir()


def _check(folder: Path, resume: bool) -> None:
    if holds_search(folder):
        if not resume:
            raise InputError(
                f"{folder} is not empty: it holds a search. Add --resume to go on with it, "
                "or choose another --output_dir"
            )
        return
    names = set(os.listdir(folder)) - {lock.NAME, TOKEN}
    if resume and journal.NAME in names:
        names -= {journal.NAME, CONFIG}
    if any(not name.startswith(f".{journal.NAME}.") for name in names):
        raise InputError(f"{folder} is not empty and holds no search; choose another --output_dir")


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot use {folder} as the output folder: {error.strerror}") from None
