"""Shares what a trial has downloaded into the project with the trials after it.

Each trial that fetched something new leaves a bundle in the output folder: the files, and a list
of the new paths at which later copies of the project get a placeholder for them.
"""

import ast
import json
import os
import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from autoft.runtime.isolation import FETCHED, OWN, RESPONSE
from autoft.script.workdir import WorkDir
from autoft.storage import checkpoints, code
from autoft.storage.kinds import is_log, is_weights

FOLDER = "downloads"
_INDEX = ".paths.json"
_publishing = threading.Lock()


def add_to(work: WorkDir) -> None:
    """Lets a trial that is about to start see the earlier downloads."""
    if not work.project.is_private:
        return
    for bundle in _bundles(work):
        for name in json.loads((bundle / _INDEX).read_bytes()):
            original = code.original_path(name, work.project.cwd)
            work.open_folder(os.path.dirname(original))
            if not os.path.lexists(work.private(original)):
                work.copy.add_placeholder(work.private(original), str(bundle / name))


def share(work: WorkDir, written: Collection[Path], first_score_at: float) -> set[Path]:
    """Takes the downloads out of a trial's files, and returns which those were."""
    notes = _notes(work)
    if not (notes[FETCHED] or notes[RESPONSE]):
        return set()
    new = {path for path in written if not os.path.lexists(work.original(path))}
    early = {path for path in new if path.lstat().st_mtime <= first_score_at}
    fetched = {path for path in early if str(path) in notes[FETCHED]}
    early = {path for path in early if not is_log(Path(_name(work, path)))}
    fetched |= {path for path in early if path.lstat().st_size in notes[RESPONSE]}
    with _publishing:
        parents = {path.parent for path in new}
        highest = {folder: _highest_new_folder(work, folder) for folder in parents}
        tops = {path: highest[path.parent] or path for path in new}
        # The rest of a new folder, as its unpacked files, may only be made along with the
        # download. What the script looks for by name it also makes, perhaps from tuned values.
        with_model = {tops[path] for path in new - fetched if is_weights(path)}
        folders = {tops[path] for path in fetched} - with_model
        beside = {p for p in early if tops[p] in folders and str(p) not in notes[OWN]}
        files = fetched | beside
        bundles = _bundles(work)  # another slot may have fetched the same meanwhile
        missing = {path for path in files if not _in_bundles(bundles, _name(work, path))}
        if missing:
            _publish(work, missing, {tops[path] for path in missing})
    return files


def _publish(work: WorkDir, files: set[Path], tops: set[Path]) -> None:
    folder = work.project.output_folder / FOLDER
    draft = folder / f".{work.root.name}.draft"
    checkpoints.remove(draft, within=folder)
    for path in files:
        target = draft / _name(work, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        checkpoints.move(path, target)
    (draft / _INDEX).write_text(json.dumps(sorted(_name(work, top) for top in tops)))
    with suppress(OSError):  # another rank has taken that number: a later trial fetches again
        draft.rename(folder / f"{len(_bundles(work)) + 1:04d}")
    checkpoints.remove(draft, within=folder)


def _bundles(work: WorkDir) -> list[Path]:
    return sorted(work.project.output_folder.glob(f"{FOLDER}/[0-9]*"))


def _name(work: WorkDir, path: Path) -> str:
    return code.stored_name(work.original(path), work.project.cwd)


def _in_bundles(bundles: list[Path], name: str) -> bool:
    return any(os.path.lexists(bundle / name) for bundle in bundles)


def _highest_new_folder(work: WorkDir, folder: Path) -> Path | None:
    bundles, highest = _bundles(work), None
    while not (os.path.lexists(work.original(folder)) or _in_bundles(bundles, _name(work, folder))):
        highest, folder = folder, folder.parent
    return highest


def _notes(work: WorkDir) -> dict[str, set[object]]:
    notes: dict[str, set[object]] = {FETCHED: set(), RESPONSE: set(), OWN: set()}
    with suppress(FileNotFoundError), open(f"{work.root}.notes", encoding="ascii") as file:
        for line in file:
            with suppress(SyntaxError, ValueError):  # cut off by a kill
                kind, subject = ast.literal_eval(line)
                notes[kind].add(subject)
    return notes
