"""One trial's private copies: how they are set up, and what the trial wrote in them."""

import glob
import os
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from autoft.core.errors import InputError
from autoft.isolation import whole_copy
from autoft.isolation.project import COPIES, Project, temporary_folder
from autoft.runtime.isolation import policy
from autoft.runtime.isolation.policy import MEMORY, Policy
from autoft.runtime.isolation.view import WRITE, Spot, View, copy_file, mode_of
from autoft.storage import checkpoints, code

_COPIED_CODE = 300  # files; the rest of the frozen code gets placeholders


@dataclass
class WorkDir:
    """Its root is the same for many trials, since caches are keyed by paths."""

    project: Project
    root: Path
    keeps_holder: bool = False  # around `temporary`; a fork server's walls are tied to that folder
    _as_created: dict[str, tuple[int, int]] = field(default_factory=dict)  # size and mtime

    @cached_property
    def temporary(self) -> Path:
        """The trial's own, on the disk of the system's."""
        return temporary_folder(self.root.parent, self.root.name) / "t"

    @cached_property
    def _in_memory(self) -> Path:
        return temporary_folder(self.root.parent, self.root.name, MEMORY) / "m"

    @cached_property
    def view(self) -> View:
        project, root, temporary = self.project, str(self.root), str(self.temporary)
        system, shared = str(self.temporary.parents[1]), list(project.shared_paths)
        folders = [folder.rstrip("/") for folder in project.folders]
        copies = {"": f"{root}.disk", temporary if system in folders else system: temporary}
        if os.path.realpath(MEMORY) == MEMORY != system and os.access(MEMORY, os.W_OK):
            copies[MEMORY] = str(self._in_memory)
        copies |= {folder: root + folder for folder in folders}
        copies = {path: copy for path, copy in copies.items() if not project.is_shared(path)}
        if sys.platform == "win32":
            copies, shared = {}, [*shared, temporary]
        outputs = [str(folder.resolve()) for folder in project.outputs]
        return View(Policy(root, copies, shared, outputs, str(project.store), project.guarded))

    @property
    def cwd(self) -> str:
        return self.private(self.project.cwd) if self.project.is_private else self.project.cwd

    @property
    def variables(self) -> dict[str, str]:
        project = self.project
        if project.is_shared(project.cwd):
            return {}
        variables = {policy.VARIABLE: self.view.policy.encode(), **project.compiler_caches}
        if not project.is_shared(str(self.temporary)):
            names = ["TMPDIR", *(name for name in ("TMP", "TEMP") if name in os.environ)]
            variables |= dict.fromkeys(names, str(self.temporary))
        if not project.is_private:
            return variables
        variables |= {"PWD": self.cwd, "GIT_OPTIONAL_LOCKS": "0"}  # `git status` writes no index
        if not project.guarded:  # git would find the repository around the output folder
            variables["GIT_CEILING_DIRECTORIES"] = str(self.root)
        if any(code.is_environment(f"{folder}/.venv") for folder in project.folders):
            variables["UV_NO_SYNC"] = "1"  # `uv run` would install the copy into that environment
        return variables

    def private(self, path: str) -> str:
        """For a path in the project."""
        return f"{self.root}{path}".rstrip("/")

    def original(self, place: str | Path) -> str:
        return self.view.users_name(str(place))

    def as_user_sees(self, text: str) -> str:
        """With the user's paths in the place of those in the copies."""
        for path, copy in self.view.policy.copies.items():
            text = text.replace(f"{copy}/", f"{path}/")
        return text.replace(f"{self.root}/", "/")

    def redirect(self, word: str) -> str:
        """A word of a command line, with an absolute path into the project led into the copy."""
        name, equals, value = ("", "", word) if word.startswith("/") else word.partition("=")
        return name + equals + self.view.in_project_copy(value) if self.project.is_private else word

    def create(self) -> "WorkDir":
        project = self.project
        if project.is_shared(project.cwd):
            return self
        self.root.parent.mkdir(mode=0o700, exist_ok=True)
        self.remove()
        self.temporary.parent.mkdir(mode=0o700, exist_ok=self._holder_stays())
        self.temporary.mkdir()
        project.store.mkdir(mode=0o700, exist_ok=True)
        if not project.is_private:
            return self
        if str(self._in_memory) in self.view.policy.copies.values():
            self._in_memory.parent.mkdir(mode=0o700)
        for path, copy in self.view.policy.copies.items():
            os.makedirs(copy, exist_ok=True)
            if path != copy:
                self.view.fill(copy, path)
        for folder in (self.temporary, self._in_memory):
            for holder in folder.glob("autoft-" + "[0-9a-f]" * 8 + "[0-9]*"):
                holder.unlink()  # of a trial's temporary folder
        self._open_folder(project.cwd)
        self._add_code()
        for output in filter(project.holds, self.view.policy.outputs):
            self._hide(output)
        self.hide(project.hidden)
        if not project.guarded:
            for place in whole_copy.complete(self.view, project):
                self._as_created.setdefault(place, _stamp(place))
        return self

    def begin(self, trial_dir: Path) -> None:
        """The last touches, once it is known which trial runs here."""
        if self.project.is_private:
            Path(self.view.policy.trial_file).write_bytes(os.fsencode(trial_dir.resolve()))

    def remove(self) -> None:
        for path in [self.root, *self.root.parent.glob(f"{self.root.name}.*")]:
            checkpoints.remove(path, within=self.root.parent)
        holder = self.temporary.parent
        temporary = list(holder.iterdir()) if self._holder_stays() else [holder]
        for folder in [*temporary, self._in_memory.parent]:
            checkpoints.remove(folder, within=folder.parent)

    def _holder_stays(self) -> bool:
        return self.keeps_holder and _is_ours(self.temporary.parent)

    def hide(self, patterns: Iterable[str]) -> None:
        for pattern in patterns if self.project.is_private else []:
            for name in {pattern, *glob.glob(pattern, root_dir=self.project.cwd)}:
                original = os.path.normpath(os.path.join(self.project.cwd, name))
                place = self._hide(original)
                if place and os.path.isdir(original) and pattern in self.project.hidden:
                    os.mkdir(place)  # the script may count on the folder

    def replace_file(self, name: str, content: bytes) -> None:
        """Gives one of the project's files, named from the working folder, another content."""
        if sys.platform == "win32":
            raise InputError(
                f"a tuned value goes into {name}, which needs a private copy of the project. "
                "Windows has none: give the script a flag for that value, or use WSL"
            )
        original = os.path.normpath(os.path.join(self.project.cwd, name))
        if not (self.project.is_private and self._find(original).is_private):
            raise InputError(f"a tuned value goes into {name}, so that file may not be shared")
        mode = mode_of(self.view.find(self.private(original)).place) or 0o600
        path = self._clear(original)
        checkpoints.remove(path.parent / "__pycache__", within=path.parent)
        path.write_bytes(content)
        path.chmod(mode)
        self._as_created[str(path)] = _stamp(str(path))

    def lay_in(self, original: str, source: Path) -> None:
        """Puts a file of the project's back where an earlier command of the trial wrote it."""
        if self.project.holds(original) and self.project.guarded:
            self.view.add_placeholder(str(self._clear(original)), str(source))
        elif self.project.holds(original):
            copy_file(str(source), str(self._clear(original)))

    def written(self) -> list[Path]:
        """The files and links that the trial made or changed."""
        copies = self.view.policy.copies.values() if self.project.is_private else []
        files = (file for copy in copies if os.path.isdir(copy) for file in _files(copy))
        return [Path(path) for path in files if self._is_new(path)]

    def _is_new(self, place: str) -> bool:
        if self.view.stands_for(place) is not None:  # as most are, so it is asked first
            return False
        original = self.original(place)
        if os.path.islink(place):
            as_created = os.readlink(original) if os.path.islink(original) else original
            return place not in self._as_created and os.readlink(place) != as_created
        stamp = _stamp(place)
        with suppress(OSError):
            return stamp != (self._as_created.get(place) or _stamp(original))
        return True

    def _find(self, original: str) -> Spot:
        return self.view.find(self.private(original), follow=False)

    def _open_folder(self, original: str) -> str:
        """Makes a folder real in the copy, and returns its place."""
        if not os.path.lexists(self.view.find(self.private(original)).place):
            self._open_folder(os.path.dirname(original))
        place = self.view.prepare(self.private(original), WRITE)
        os.makedirs(place, exist_ok=True)
        return place

    def _hide(self, original: str) -> Path | None:
        """Returns the place that it had in the copy."""
        spot = self._find(original)
        return self._clear(original) if spot.is_private and os.path.lexists(spot.place) else None

    def _clear(self, original: str) -> Path:
        """Frees a name in the copy, and returns its place."""
        place = Path(self._open_folder(os.path.dirname(original)), os.path.basename(original))
        checkpoints.remove(place, within=place.parent)
        return place

    def _add_code(self) -> None:
        project = self.project
        paths = {name: code.original_path(name, project.cwd) for name in project.frozen_names}
        paths = {name: path for name, path in paths.items() if not project.is_shared(path)}
        folders = {
            top: self._open_folder(top) for top in sorted(set(map(os.path.dirname, paths.values())))
        }
        for folder in folders.values():
            for entry in list(os.scandir(folder)):
                if entry.name.endswith(".py") and self.view.stands_for(entry.path):
                    os.unlink(entry.path)  # it may have been added since the code was frozen
        for count, (name, original) in enumerate(paths.items()):
            folder, file = os.path.split(original)
            place, frozen = f"{folders[folder]}/{file}", f"{project.frozen}/{name}"
            checkpoints.remove(Path(place), within=Path(folders[folder]))
            if count < _COPIED_CODE or not project.guarded:
                copy_file(frozen, place)
                with suppress(OSError):  # the frozen file is the owner's alone
                    os.chmod(place, os.stat(original).st_mode | stat.S_IRUSR)
            else:
                self.view.add_placeholder(place, frozen)
            self._as_created[place] = _stamp(frozen)
        if project.script_file and not project.frozen:
            self.view.prepare(self.private(os.path.realpath(project.script_file)), WRITE)


@contextmanager
def throwaway(cwd: str, script_file: str | None) -> Iterator[WorkDir]:
    """A private copy for one look at a script."""
    with tempfile.TemporaryDirectory(prefix="autoft-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        if sys.platform == "win32":  # with no copy, at least not in the user's folder
            cwd = name
        work = WorkDir(Project(cwd, script_file, [scratch]), scratch / COPIES / "0")
        try:
            work.create().begin(scratch)
            yield work
        finally:
            work.remove()


def _is_ours(folder: Path) -> bool:
    with suppress(OSError):
        status = folder.lstat()
        return status.st_uid == os.geteuid() and status.st_mode & 0o170777 == stat.S_IFDIR | 0o700
    return False


def _stamp(path: str) -> tuple[int, int]:
    status = os.lstat(path)
    return status.st_size, status.st_mtime_ns


def _files(folder: str) -> Iterator[str]:
    checkpoints.make_writable(folder)  # the files are about to be moved
    for entry in list(os.scandir(folder)):
        if not entry.is_dir(follow_symlinks=False):
            if entry.is_symlink() or entry.is_file():
                yield entry.path
        elif entry.name != "__pycache__":
            yield from _files(entry.path)
