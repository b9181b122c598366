"""A trial's private copy of the project: how it is built, and what the trial wrote in it.

It holds the frozen code, copies of small files, and placeholders for the rest, which
runtime/isolation.py replaces when they are written to.
"""

import errno
import glob
import hashlib
import os
import re
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from autoft.core.errors import InputError
from autoft.core.job import TrialSettings
from autoft.runtime import isolation
from autoft.runtime.isolation import WHOLE_DISK, PrivateCopy, is_inside, placeholder_target
from autoft.storage import checkpoints, code

FOLDER = ".work"  # in the output folder, while trials run
# Small things are copied at once, so that programs that do not follow links find them.
_COPIED_ENTRIES, _COPIED_CODE = 300, 300
_COPIED_FILE_BYTES, _COPIED_BYTES = 1 << 20, 16 << 20
_ENTRIES_ABOVE = (10_000, 300, 300)  # the limits for the folders that `..` may reach
_NO_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EIO)
_CACHE_VARIABLE = re.compile(
    r"CACHE|^(HF|TORCH|KERAS|HUB|PPNLP|SENTENCE_TRANSFORMERS|XDG_\w+)_HOME$"
    r"|^(TMP|TEMP)(DIR)?$|^WANDB_.*DIR$|^NLTK_DATA$"
)


@dataclass(frozen=True)
class Project:
    """What the private copies are made from."""

    cwd: str
    script_file: str | None
    output_folder: Path  # left out of the copies
    frozen: Path | None = None
    shared: Sequence[str] = ()  # what the user lets trials write to, relative to `cwd`
    hidden: Sequence[str] = ()  # patterns of the user's files that no trial sees
    whole_disk: bool = False  # not only the project's folders are private

    @classmethod
    def of(cls, settings: TrialSettings) -> "Project":
        recipe, folder = settings.recipe, settings.search_folder
        frozen = folder / recipe.code
        return cls(recipe.cwd, recipe.script_file, folder, frozen, settings.shared, recipe.saves)

    @cached_property
    def folders(self) -> list[str]:
        return code.project_folders(self.cwd, self.script_file)

    @cached_property
    def frozen_names(self) -> list[str]:
        return code.frozen_names(self.frozen) if self.frozen else []

    @cached_property
    def is_private(self) -> bool:
        """False where trials run in the user's folder itself."""
        return not runs_in_place(self.cwd, self.shared)

    @cached_property
    def redirected(self) -> dict[str, str]:
        """The folders into which absolute paths are private, under each of their names."""
        system = ("/", os.path.realpath(tempfile.gettempdir()))
        names = {folder: folder for folder in self.folders if folder not in system}
        typed = os.environ.get("PWD", "").rstrip("/")  # the way there may lead through a link
        if self.cwd not in system and os.path.isabs(typed) and os.path.realpath(typed) == self.cwd:
            names[typed] = self.cwd
        return names | {WHOLE_DISK: WHOLE_DISK} if self.whole_disk else names

    @cached_property
    def shared_prefixes(self) -> list[str]:
        paths = [str(self.output_folder), "/dev", "/proc", "/sys", "/run", *self.shared]
        paths += [os.path.dirname(isolation.__file__)]
        if not self.whole_disk:
            paths.append(tempfile.gettempdir())
        paths += [value for name, value in os.environ.items() if _CACHE_VARIABLE.search(name)]
        for folder in {self.cwd, *self.folders}:
            entries = code.list_at_most(folder, _ENTRIES_ABOVE[0]) or []
            paths += [e.path for e in entries if e.is_dir() and code.is_environment(e.path)]
        absolute = [os.path.normpath(os.path.join(self.cwd, path)) for path in paths if path]
        prefixes = {f"{path.rstrip('/')}/" for path in absolute}
        prefixes |= {f"{Path.home()}/.", f"{Path.home().resolve()}/."}  # as ~/.cache
        folders = [f"{folder}/" for folder in (self.cwd, *self.folders)]
        return sorted(p for p in prefixes if not any(folder.startswith(p) for folder in folders))


@dataclass
class WorkDir:
    """One private copy. Its root is the same for many trials, since caches are keyed by paths."""

    project: Project
    root: Path
    _as_created: dict[str, tuple[int, int]] = field(default_factory=dict)  # size and mtime

    @cached_property
    def copy(self) -> PrivateCopy:
        return PrivateCopy(str(self.root), self.project.redirected, self.project.shared_prefixes)

    @property
    def cwd(self) -> str:
        return self.private(self.project.cwd) if self.project.is_private else self.project.cwd

    @property
    def variables(self) -> dict[str, str]:
        if not self.project.is_private:
            return {}
        variables = {isolation.VARIABLE: self.copy.encode(), "PWD": self.cwd}
        variables["GIT_OPTIONAL_LOCKS"] = "0"  # `git status` would rewrite the index
        if any(code.is_environment(f"{folder}/.venv") for folder in self.project.folders):
            variables["UV_NO_SYNC"] = "1"  # `uv run` would install the copy into that environment
        return variables

    def private(self, path: str) -> str:
        return f"{self.root}{path}".rstrip("/")

    def original(self, path: str | Path) -> str:
        return str(path).removeprefix(str(self.root)) or "/"

    def redirect(self, word: str) -> str:
        """A word of a command line, with an absolute path into the project led into the copy."""
        if not self.project.is_private:
            return word
        name, equals, value = ("", "", word) if word.startswith("/") else word.partition("=")
        return name + equals + self.copy.redirect(value) if value.startswith("/") else word

    def create(self) -> "WorkDir":
        if self.project.is_private:
            self.root.parent.mkdir(mode=0o700, exist_ok=True)
            self.remove()
            self._add_folders()
            self._add_code()
            self._hide()
            self._copy_small_files()
        return self

    def remove(self) -> None:
        for path in [self.root, *self.root.parent.glob(f"{self.root.name}.*")]:
            checkpoints.remove(path, within=self.root.parent)

    def open_folder(self, original: str) -> str:
        """Makes a folder of the copy a real one, and returns its path."""
        folder = self.private(original)
        self.copy.for_write(folder)
        os.makedirs(folder, exist_ok=True)
        return folder

    def replace_file(self, name: str, content: bytes) -> None:
        """Gives one of the project's files, named from the working folder, another content."""
        if sys.platform == "win32":
            raise InputError(
                f"a tuned value goes into {name}, which needs a private copy of the project. "
                "Windows has none: give the script a flag for that value, or use WSL"
            )
        if not self.project.is_private:
            raise InputError(f"a tuned value goes into {name}, so that file may not be shared")
        original = os.path.normpath(os.path.join(self.project.cwd, name))
        folder = Path(self.open_folder(os.path.dirname(original)))
        if not folder.resolve().is_relative_to(self.root) or self.copy.is_shared(original):
            raise InputError(f"a tuned value goes into {name}, so that file may not be shared")
        checkpoints.remove(folder / "__pycache__", within=self.root)
        path = Path(self.private(original))
        mode = path.stat().st_mode if path.exists() else 0o600
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        path.chmod(mode)
        self._as_created[str(path)] = _stamp(str(path))

    def written(self) -> list[Path]:
        """The files and links that the trial made or changed."""
        if not self.project.is_private:
            return []
        files = _files(str(self.root)) if self.root.is_dir() else []
        return [Path(path) for path in files if self._is_new(path)]

    def _is_new(self, path: str) -> bool:
        original = self.original(path)
        if os.path.islink(path):
            return placeholder_target(path) is None and os.readlink(path) != original
        stamp = _stamp(path)
        with suppress(OSError):
            return stamp != (self._as_created.get(path) or _stamp(original))
        return True

    def _add_folders(self) -> None:
        starts = [self.project.cwd, *self.project.folders]
        tops = ["/"] if self.project.whole_disk else map(_highest_folder, starts)
        for top in sorted(tops, key=len):
            if not os.path.lexists(self.private(top)):
                os.makedirs(os.path.dirname(self.private(top)), exist_ok=True)
                self.copy.add_placeholder(self.private(top), top)
        for folder in starts:
            self.open_folder(folder)

    def _add_code(self) -> None:
        project = self.project
        paths = {name: code.original_path(name, project.cwd) for name in project.frozen_names}
        paths = {name: path for name, path in paths.items() if not self.copy.is_shared(path)}
        for original in sorted(set(map(os.path.dirname, paths.values()))):
            for entry in list(os.scandir(self.open_folder(original))):
                target = placeholder_target(entry.path)
                if target and entry.name.endswith(".py") and not os.path.islink(target):
                    os.unlink(entry.path)  # it may have been added since the code was frozen
        for count, (name, original) in enumerate(paths.items()):
            path, frozen = self.private(original), f"{project.frozen}/{name}"
            checkpoints.remove(Path(path), within=self.root)
            # Python looks for modules beside the script's real file, so that is never a link.
            if count < _COPIED_CODE or original == project.script_file:
                isolation.copy_file(frozen, path)
            else:
                self.copy.add_placeholder(path, frozen)
            self._as_created[path] = _stamp(path)
        if project.script_file and not project.frozen:
            self.copy.for_write(self.private(os.path.realpath(project.script_file)))

    def _hide(self) -> None:
        project = self.project
        hidden = [str(project.output_folder)]
        for pattern in project.hidden:
            names = [pattern, *glob.glob(pattern, root_dir=project.cwd)]
            hidden += [os.path.normpath(os.path.join(project.cwd, name)) for name in names]
        for original in hidden:
            path = self.private(original)
            if not os.path.lexists(path):
                continue
            self.copy.for_write(path, follow=False)
            checkpoints.remove(Path(path), within=self.root)
            if os.path.isdir(original) and original != hidden[0]:
                os.makedirs(path, exist_ok=True)  # the script may count on the folder

    def _copy_small_files(self) -> None:
        """A tree is copied whole or not at all, so that a walk that starts in it finds it all."""
        entries_left, bytes_left = _COPIED_ENTRIES, _COPIED_BYTES
        queue = deque([self.cwd])
        while queue and entries_left > 0:
            for entry in sorted(os.scandir(queue.popleft()), key=lambda entry: entry.name):
                original = placeholder_target(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    queue.append(entry.path)
                elif original and _may_copy(original):
                    size = _count_entries(original, entries_left)
                    if size <= entries_left:
                        entries_left -= size
                        bytes_left -= self._copy_tree(entry.path, bytes_left)

    def _copy_tree(self, path: str, limit: int) -> int:
        """Returns the bytes copied."""
        if not os.path.isdir(path):
            return self._copy_file(path, min(_COPIED_FILE_BYTES, limit))
        copied = 0
        for entry in list(os.scandir(self.open_folder(self.original(path)))):
            original = placeholder_target(entry.path)
            if original and _may_copy(original):
                copied += self._copy_tree(entry.path, limit - copied)
        return copied

    def _copy_file(self, path: str, limit: int) -> int:
        """Replaces the placeholder of a file that is no larger, and returns the bytes copied."""
        with suppress(FileNotFoundError):  # the user is at work in the project
            if _stamp(path)[0] <= limit:
                self.copy.for_write(path)
                self._as_created[path] = _stamp(path)
                return self._as_created[path][0]
        return 0


def runs_in_place(cwd: str, shared: Sequence[str]) -> bool:
    paths = (os.path.realpath(os.path.join(cwd, path)) for path in shared)
    return sys.platform == "win32" or any(is_inside(cwd, path) for path in paths)


def check_shared(cwd: str, shared: Sequence[str]) -> None:
    for path in shared:
        if not os.path.exists(os.path.join(cwd, path)):
            raise InputError(f"--shared {path}: no such file or folder; create it first")


def folder_for_copies(output_folder: Path, search_id: str) -> Path:
    """In the output folder, unless that cannot hold links, as on a mounted cloud drive."""
    if sys.platform == "win32":  # it gets no copies
        return output_folder / FOLDER
    link = output_folder / f".link-{os.urandom(4).hex()}"
    try:
        link.symlink_to(FOLDER)
    except OSError as error:
        if error.errno in _NO_LINKS:
            name = hashlib.sha256(os.fsencode(output_folder / search_id)).hexdigest()[:12]
            return Path(tempfile.gettempdir()).resolve() / f"autoft-{name}"
    else:
        link.unlink()
    return output_folder / FOLDER


def remove_copies(output_folder: Path, search_id: str) -> None:
    folder = folder_for_copies(output_folder, search_id)
    checkpoints.remove(folder, within=folder.parent)


@contextmanager
def throwaway(cwd: str, script_file: str | None) -> Iterator[WorkDir]:
    """A private copy for one look at a script. Nothing that it writes, anywhere, stays."""
    with tempfile.TemporaryDirectory(prefix="autoft-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        if sys.platform == "win32":  # with no copy, at least not in the user's folder
            cwd = name
        project = Project(cwd, script_file, scratch, whole_disk=True)
        yield WorkDir(project, scratch / FOLDER / "0").create()


def _highest_folder(folder: str) -> str:
    for limit in _ENTRIES_ABOVE:
        if code.list_at_most(os.path.dirname(folder), limit) is None:
            break
        folder = os.path.dirname(folder)
    return folder


def _count_entries(path: str, limit: int) -> int:
    """A file or folder with all below it. Counting stops past the limit."""
    count, folders = 1, [path] if os.path.isdir(path) else []
    while folders:
        entries = code.list_at_most(folders.pop(), max(limit - count, 0))
        if entries is None:
            return limit + 1
        count += len(entries)
        folders += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    return count


def _may_copy(original: str) -> bool:
    name = os.path.basename(original)
    if name.startswith((".", "__pycache__")) and os.path.isdir(original):
        return False
    if code.is_secret_file(name):
        return False
    return not os.path.islink(original) and os.access(original, os.R_OK)


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _files(folder: str) -> Iterator[str]:
    checkpoints.make_writable(folder)  # the files are about to be moved
    for entry in list(os.scandir(folder)):
        if not entry.is_dir(follow_symlinks=False):
            if entry.is_symlink() or entry.is_file():
                yield entry.path
        elif entry.name != "__pycache__":
            yield from _files(entry.path)
