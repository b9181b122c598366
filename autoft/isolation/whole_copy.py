"""Where the kernel has no guard, the project is copied whole: no link then leads to its files."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from autoft.core.errors import InputError
from autoft.isolation.project import Project
from autoft.runtime.isolation.policy import is_inside
from autoft.runtime.isolation.view import WRITE, View
from autoft.storage import code, journal

MAX_FILES, MAX_BYTES = 10_000, 500 << 20


def check(project: Project) -> None:
    if project.is_private and not project.guarded and (obstacle := _obstacle(project)):
        name = os.path.relpath(obstacle, project.cwd)
        why = f"with {name} that has over {MAX_FILES:,} files or {MAX_BYTES >> 20} MB"
        raise InputError(
            "this system cannot guard your files, so each trial gets a whole copy of the project, "
            f"and {f'{name} is a link that leads out of it' if os.path.islink(obstacle) else why}. "
            f"To let all trials use it in place, add --shared {name}"
        )


def complete(view: View, project: Project) -> list[str]:
    """Replaces the project's placeholders, and returns the places of the new files and links."""
    if _obstacle(project):  # in the look at the script's options; Python still finds all
        return []
    copies = [view.policy.copies[top] for top in project.folders if top in view.policy.copies]
    return [place for copy in copies for place in _complete(view, project, copy)]


def _complete(view: View, project: Project, folder: str) -> Iterator[str]:
    for place in [entry.path for entry in os.scandir(folder)]:
        if original := view.stands_for(place):
            yield from _copy(view, project, original, place)
        elif os.path.islink(place):
            _relink(view, project, place)
            yield place
        if os.path.isdir(place) and not os.path.islink(place):
            yield from _complete(view, project, place)


def _copy(view: View, project: Project, original: str, place: str) -> Iterator[str]:
    if _stays_in_place(project, original):
        os.unlink(place)
        os.symlink(original, place)
    elif original.endswith("/.git/objects"):  # git reads those, and changes none
        os.unlink(place)
        os.makedirs(f"{place}/info")
        place += "/info/alternates"
        Path(place).write_bytes(os.fsencode(original))
    elif not _is_left_out(original):
        with suppress(OSError):  # a socket, or a file that is not ours to read
            view.prepare(place, WRITE)
    if os.path.lexists(place):
        yield place


def _relink(view: View, project: Project, place: str) -> None:
    """One of the user's links must not lead back to the user's files."""
    original = view.users_name(place)
    target = os.path.realpath(original)
    if not _stays_in_place(project, target):
        text = os.readlink(place)
        os.unlink(place)
        if project.holds(target):
            os.symlink(view.own_name(target) if os.path.isabs(text) else text, place)
        else:
            view.add_placeholder(place, original)


def _stays_in_place(project: Project, path: str) -> bool:
    return code.is_environment(path) or any(is_inside(path, top) for top in project.shared_paths)


def _is_left_out(path: str) -> bool:
    """Only Python finds these: a search's folder, and a worktree's way to its repository."""
    is_worktree = path.endswith("/.git") and os.path.isfile(path)
    return is_worktree or os.path.exists(f"{path}/{journal.NAME}")


def _obstacle(project: Project) -> str | None:
    """A link to a folder elsewhere, or else the largest entry of a project that is too large."""
    shares: Counter[str] = Counter()
    files = size = 0
    for top in (entry.path for folder in project.folders for entry in os.scandir(folder)):
        for path in _entries(project, top):
            if os.path.islink(path) and os.path.isdir(path):
                return path
            files, size = files + 1, size + (file_size := os.lstat(path).st_size)
            shares[top] += MAX_BYTES // MAX_FILES + file_size
            if files > MAX_FILES or size > MAX_BYTES:
                return shares.most_common(1)[0][0]
    return None


def _entries(project: Project, path: str) -> Iterator[str]:
    real = os.path.realpath(path)
    is_free = real.endswith("/.git/objects") or (real != path and project.holds(real))
    if not (is_free or _stays_in_place(project, real) or _is_left_out(real)):
        yield path
        for entry in code.list_at_most(path, sys.maxsize - 1) or [] if real == path else []:
            yield from _entries(project, entry.path)
