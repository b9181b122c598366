"""Which of the files that a trial wrote are no result of it: its scratch files and downloads."""

import filecmp
import os
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from autoft.isolation.workdir import WorkDir
from autoft.runtime.isolation.downloads import BODY
from autoft.runtime.isolation.policy import MEMORY
from autoft.storage.kinds import is_weights

_SYSTEM_TEMPORARY = [Path(name).resolve() for name in ("/tmp", "/var/tmp", MEMORY)]
_FROM_HUB = re.compile(r"/((models|datasets)--[^/]+|\.cache/huggingface)/")
_MANY_FILES = 100  # so many beside a download were unpacked from it


def temporary_files(
    work: WorkDir, written: set[Path], scored: Collection[Path], model: Collection[Path]
) -> set[Path]:
    """Those in a temporary folder or a hidden one of the home, unless the model is only there.

    `model` has the files in the trial's own folder.
    """
    bases = {path: base for path in written if (base := _scratch_folder(work, path))}
    lasting = [path for path in (*written, *model) if path not in bases]
    if not set(scored).isdisjoint(lasting) or (not scored and any(map(is_weights, lasting))):
        return set(bases)
    kept = set(scored) or {
        path for path, base in bases.items() if is_weights(path) and base != _home()
    }
    folders = {p.parent for p in kept if p in bases and Path(work.original(p.parent)) != bases[p]}
    beside = {path.parent for path in kept}
    return {p for p in bases if p.parent not in beside and folders.isdisjoint(p.parents)}


def _scratch_folder(work: WorkDir, place: Path) -> Path | None:
    if place.is_relative_to(work.root):
        return None
    path, cwd = Path(work.original(place)), Path(work.project.cwd)
    for base in (work.temporary.parents[1], *_SYSTEM_TEMPORARY, _home()):
        if path.is_relative_to(base) and path != base:
            top = base / path.relative_to(base).parts[0]
            is_scratch = base != _home() or top.name.startswith(".")
            if is_scratch and not cwd.is_relative_to(top):
                return base
    return None


@cache
def _home() -> Path:
    return Path.home().resolve()


def fetched_files(
    work: WorkDir, written: set[Path], began_at: float, first_score_at: float
) -> tuple[set[Path], set[Path]]:
    """What can be fetched again, and the other data that came or was prepared with it.

    An unpacker, wget and `cp -a` give a file its old time.
    """
    status = {path: path.lstat() for path in written}
    stored = {body.stat().st_size: body for body in work.project.store.glob(f"*{BODY}")}
    downloads = {
        path
        for path, found in status.items()
        if found.st_size in stored and filecmp.cmp(path, stored[found.st_size], shallow=False)
    }
    folders: dict[Path | None, set[Path]] = {}
    tops = {folder: _highest_new_folder(work, folder) for folder in {p.parent for p in written}}
    for path in written:
        folders.setdefault(tops[path.parent], set()).add(path)
    fetched, prepared = downloads & folders.pop(None, set()), set()
    for files in folders.values():
        old = {path for path in files if path in downloads or status[path].st_mtime < began_at}
        old |= {path for path in files if _FROM_HUB.search(str(path))}
        has_results = any(status[path].st_mtime > first_score_at for path in files)
        if old and not has_results:
            fetched |= files if len(files) > _MANY_FILES else files & downloads
            prepared |= files
    return fetched, prepared - fetched


def _highest_new_folder(work: WorkDir, folder: Path) -> Path | None:
    highest = None
    while not os.path.lexists(work.original(folder)):
        highest, folder = folder, folder.parent
    return highest
