"""After a trial: moves what it wrote into its folder, and finds its model among that."""

import glob
import json
import math
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoft.core.recipe import MODEL, WORK, Recipe
from autoft.isolation.workdir import WorkDir
from autoft.script import scratch
from autoft.storage import code, selection
from autoft.storage.checkpoints import move
from autoft.storage.kinds import is_credentials, is_log, is_weights, may_be_a_model

WRITTEN = "written.json"  # for --eval and --test: where the files that it wrote now lie
_MAX_TEXT_BYTES = 1 << 20
_PACKAGE = "MLmodel"  # marks a folder that MLflow loads as a whole


@dataclass(frozen=True)
class SeenFiles:
    """What was seen while the trial ran. Paths are absolute, as the script had them."""

    first_score_at: float | None = None  # as time.time()
    checkpoint: Collection[str] = ()  # the files that hold the model that scored
    other_checkpoints: Collection[str] = ()  # other states of it
    began_at: float = 0.0
    copied: Collection[str] = ()  # the files that Python code made as copies of others


@dataclass(frozen=True)
class Saved:
    model: Path
    checkpoint: str | None  # the scored checkpoint's path within best_model/, where known


def collect(recipe: Recipe, work: WorkDir, trial_dir: Path, seen: SeenFiles) -> Saved | None:
    """Takes the private copy down. None if the trial saved no model."""
    model = trial_dir / MODEL
    moved, aside = _take_from_copy(work, trial_dir, seen)
    originals = {work.original(place): path for place, path in moved.items()}
    moved |= _take_files_named_like_the_folder(recipe, trial_dir)
    moved |= _take_checkpoints_among_logs(trial_dir, seen)
    scored = {moved.get(Path(path), Path(path)) for path in seen.checkpoint}
    others = {moved.get(Path(path), Path(path)) for path in seen.other_checkpoints}

    files = [path for path in moved.values() if path.is_relative_to(trial_dir / WORK)]
    chosen, base = _named_by_saves(recipe, files, trial_dir / WORK)
    if not chosen:
        files = [path for path in files if path not in aside]
        chosen, base = _model_files(recipe, files, trial_dir, scored)
    joined = _join_model(chosen, base, trial_dir)
    _remove_empty_folders(trial_dir / WORK)
    if recipe.commands:
        places = {n: str(joined.get(p, p).relative_to(trial_dir)) for n, p in originals.items()}
        (trial_dir / WRITTEN).write_text(json.dumps(places))

    folder = model / "best_model" if _files_in(model / "best_model") else model
    names = [path.relative_to(folder) for path in _files_in(folder) if not is_credentials(path)]
    if not names or (not any(map(may_be_a_model, names)) and not _follows_contract(recipe)):
        return None
    _restore_paths(work, folder)
    scored, others = ({joined.get(path, path) for path in paths} for paths in (scored, others))
    packages = {top for path in scored for top in path.parents if (top / _PACKAGE).is_file()}
    others = {path for path in others if packages.isdisjoint(path.parents)}
    return Saved(folder, selection.choose(folder, trial_dir, scored, others))


def _take_from_copy(
    work: WorkDir, trial_dir: Path, seen: SeenFiles
) -> tuple[dict[Path, Path], set[Path]]:
    """Returns the new place of each file, and of those that are no part of the model."""
    if (trial_dir / WORK).is_symlink():
        (trial_dir / WORK).unlink()
    scored, in_model = set(map(Path, seen.checkpoint)), _files_in(trial_dir / MODEL)
    written = set(work.written())
    temporary = scratch.temporary_files(work, written, scored, in_model)
    links = [path for path in (*written - temporary, *trial_dir.rglob("*")) if path.is_symlink()]
    for link in links:
        _detach(link, work)
    written = (set(work.written()) if links else written) - temporary
    results = {path.parent for path in scored} - {Path(work.cwd)}
    fetched, prepared = scratch.fetched_files(
        work,
        {
            path
            for path in written - scored - set(map(Path, seen.copied))
            if results.isdisjoint(path.parents)
        },
        seen.began_at,
        seen.first_score_at or math.inf,
    )
    moved = {}
    for path in written - fetched:
        moved[path] = trial_dir / WORK / code.stored_name(work.original(path), work.project.cwd)
        moved[path].parent.mkdir(parents=True, exist_ok=True)
        move(path, moved[path])
    work.remove()
    aside = prepared | _far_from_model(work, set(moved), scored, bool(in_model))
    return moved, {moved[path] for path in aside}


def _far_from_model(
    work: WorkDir, files: set[Path], scored: set[Path], has_model: bool
) -> set[Path]:
    """Those outside the project, unless they lie with weights, or may be all that was saved."""
    outside = {path for path in files if not path.is_relative_to(work.root)}
    folders = {path.parent for path in outside if path in scored or is_weights(path)}
    if not (folders or has_model or any(map(may_be_a_model, files - outside))):
        return set()
    return {path for path in outside if folders.isdisjoint(path.parents)}


def _detach(link: Path, work: WorkDir) -> None:
    """A link of the script's must not depend on the copy, which is about to be removed."""
    if not work.project.is_private:
        return
    is_own = work.view.policy.is_own
    try:
        target = Path(work.view.find(str(link)).place)
        first_step = work.view.find(str(link.parent / link.readlink()), follow=False).place
    except OSError:  # it leads nowhere
        return
    if not (is_own(str(link)) or is_own(first_step)):
        return
    link.unlink()
    if not is_own(str(target)):
        link.symlink_to(target)
    elif target.is_file():
        _link_or_copy(target, link)
    elif target.is_dir() and not link.is_relative_to(target):
        shutil.copytree(target, link, copy_function=_link_or_copy, ignore_dangling_symlinks=True)


def _link_or_copy(source: str | Path, target: str | Path) -> None:
    if os.path.islink(source):
        os.symlink(os.path.realpath(source), target)
        return
    try:
        os.link(source, target)
    except OSError:  # a file system without hard links
        shutil.copy2(source, target)


def _take_files_named_like_the_folder(recipe: Recipe, trial_dir: Path) -> dict[Path, Path]:
    """A script may take DIR for a file's name, or for the start of one."""
    model, moved = trial_dir / MODEL, {}
    if model.is_file():
        draft = model.rename(trial_dir / f".{MODEL}")
        model.mkdir()
        name = f"{MODEL}.pt" if _is_torch_file(draft) else MODEL
        moved[model] = draft.rename(model / name)
    for path in list(trial_dir.glob(f"{MODEL}?*")):
        if path.name != os.path.basename(recipe.config_file or ""):
            model.mkdir(exist_ok=True)
            moved[path] = path.rename(model / path.name)
    return moved


def _take_checkpoints_among_logs(trial_dir: Path, seen: SeenFiles) -> dict[Path, Path]:
    """Many scripts save their checkpoints into the folder that their log flag names."""
    logs, moved = trial_dir / "logs", {}
    paths = map(Path, [*seen.checkpoint, *seen.other_checkpoints])
    for path in (path for path in paths if path.is_relative_to(logs) and path.is_file()):
        _flag, *inside = path.relative_to(logs).parts
        target = trial_dir.joinpath(MODEL, *inside or [path.name])
        beside = [file for file in path.parent.iterdir() if file.is_file()]
        for file in (f for f in beside if f == path or not is_log(f.relative_to(logs))):
            if not (target.parent / file.name).exists():  # a config may be needed to load it
                target.parent.mkdir(parents=True, exist_ok=True)
                moved[file] = file.rename(target.parent / file.name)
    return moved


def _is_torch_file(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(200)
    return head.startswith(b"PK") and b"/data.pkl" in head


def _named_by_saves(recipe: Recipe, files: list[Path], work: Path) -> tuple[list[Path], Path]:
    """The files that --saves names, and the folder whose content they are."""
    named = []
    for pattern in recipe.saves:
        name = code.stored_name(os.path.join(recipe.cwd, pattern), recipe.cwd)
        matches = [name] if (work / name).exists() else glob.glob(name, root_dir=work)
        named += [work / match for match in matches]
    chosen = [path for path in files if any(path.is_relative_to(top) for top in named)]
    if len(recipe.saves) > 1 or not named:
        return chosen, work
    if len(named) == 1 and named[0].is_dir():
        return chosen, named[0]
    return chosen, Path(os.path.commonpath([path.parent for path in named]))


def _model_files(
    recipe: Recipe, files: list[Path], trial_dir: Path, scored: set[Path]
) -> tuple[list[Path], Path]:
    """Those from the working folder that go with the model, and the folder that is its top."""
    model, work = trial_dir / MODEL, trial_dir / WORK
    in_folder = _files_in(model)
    chosen = [path for path in files if not is_log(path.relative_to(work))]
    has_folder = any(map(is_weights, in_folder)) or (in_folder and _follows_contract(recipe))
    models = [path for path in chosen if may_be_a_model(path.relative_to(work))]
    if _files_in(model / "best_model") or not (
        models or any(may_be_a_model(path.relative_to(model)) for path in in_folder) or has_folder
    ):
        return [], work
    weights = [path for path in chosen if path in scored or (is_weights(path) and not has_folder)]
    tops = [path.parent for path in weights or ([] if has_folder else models)]
    packages = [path.parent for path in chosen if path.name == _PACKAGE]
    tops += packages if tops else []
    return chosen, Path(os.path.commonpath(tops)) if tops else work


def _join_model(files: list[Path], base: Path, trial_dir: Path) -> dict[Path, Path]:
    """Moves files into the model's folder, with `base` at its top. Returns their new places."""
    model, moved = trial_dir / MODEL, {}
    for path in sorted(files, key=lambda path: not path.is_relative_to(base)):
        full_name = path.relative_to(trial_dir / WORK)
        target = model / (path.relative_to(base) if path.is_relative_to(base) else full_name)
        if os.path.lexists(target) or any(map(Path.is_file, target.parents)):
            target = model / WORK / full_name
        target.parent.mkdir(parents=True, exist_ok=True)
        moved[path] = path.rename(target)
    return moved


def _restore_paths(work: WorkDir, model: Path) -> None:
    """A config may name the base model by its path in the copy, which no longer exists."""
    for path in _files_in(model):
        if path.suffix not in (".json", ".yaml", ".yml", ".md") or path.is_symlink():
            continue
        status = path.stat()
        text = os.fsdecode(path.read_bytes()) if status.st_size <= _MAX_TEXT_BYTES else ""
        if (restored := work.as_user_sees(text)) != text:
            path.write_bytes(os.fsencode(restored))
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _follows_contract(recipe: Recipe) -> bool:
    """Whatever such a script puts into DIR is its model."""
    return not recipe.outputs or "checkpoint_dir" in recipe.outputs


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()] if folder.is_dir() else []


def _remove_empty_folders(top: Path) -> None:
    for folder, _, _ in os.walk(top, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)
