"""What a search's private copies are made from, and where they lie."""

import errno
import hashlib
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from autoft.core.errors import InputError
from autoft.core.job import TrialSettings
from autoft.isolation import caches
from autoft.isolation.old_state import Findings
from autoft.runtime.isolation.policy import COMPILED, MEMORY, is_inside
from autoft.storage import checkpoints, code

COPIES = ".work"  # in the output folder, while trials run
STORE, MLFLOW = "downloads", "mlflow"  # there too; all trials write to them
_NO_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EIO)


@cache
def has_guard() -> bool:
    if sys.platform != "linux":
        return False
    from autoft.isolation import guard

    return guard.is_possible()


@dataclass(frozen=True)
class Project:
    cwd: str
    script_file: str | None
    outputs: Sequence[Path]  # the trials' output folder, then the search's if that is another
    frozen: Path | None = None
    shared: Sequence[str] = ()  # what the user lets trials write to, relative to `cwd`
    hidden: Sequence[str] = ()  # patterns of the user's files that no trial sees
    guarded: bool = field(default_factory=has_guard)
    findings: Findings = field(default_factory=Findings)

    @classmethod
    def of(cls, settings: TrialSettings) -> "Project":
        recipe, outputs = settings.recipe, [settings.folder, settings.search_folder]
        frozen = settings.search_folder / recipe.code
        return cls(recipe.cwd, recipe.script_file, outputs, frozen, settings.shared, recipe.saves)

    @cached_property
    def folders(self) -> list[str]:
        return code.project_folders(self.cwd, self.script_file)

    @cached_property
    def frozen_names(self) -> list[str]:
        return code.frozen_names(self.frozen) if self.frozen else []

    @cached_property
    def is_private(self) -> bool:
        """False where trials run in the user's folder itself."""
        return sys.platform != "win32" and not self.is_shared(self.cwd)

    @property
    def store(self) -> Path:
        return self.outputs[-1].resolve() / STORE

    @cached_property
    def compiler_caches(self) -> dict[str, str]:
        return caches.compiler_folders(self.store / COMPILED)

    @cached_property
    def named_as_shared(self) -> list[str]:
        return [os.path.realpath(os.path.join(self.cwd, path)) for path in self.shared]

    @cached_property
    def shared_paths(self) -> list[str]:
        ours = [str(self.store), str(self.store.with_name(MLFLOW))]
        found = [*caches.hub_folders(self.cwd), *self.compiler_caches.values()]
        return [*self.named_as_shared, *ours, *found]

    def holds(self, path: str) -> bool:
        return any(is_inside(path, folder) for folder in self.folders)

    def is_copied(self, name: str) -> bool:
        """Whether each trial has its own version of a file, named from the working folder."""
        path = os.path.realpath(os.path.join(self.cwd, name))
        is_output = any(is_inside(path, str(folder.resolve())) for folder in self.outputs)
        return self.is_private and self.holds(path) and not (is_output or self.is_shared(path))

    def is_shared(self, path: str) -> bool:
        return any(is_inside(path, shared) for shared in self.named_as_shared)


def runs_in_place(cwd: str, shared: Sequence[str]) -> bool:
    return not Project(cwd, None, [], shared=shared, guarded=False).is_private


def check_shared(cwd: str, shared: Sequence[str]) -> None:
    for path in shared:
        if not os.path.exists(os.path.join(cwd, path)):
            raise InputError(f"--shared {path}: no such file or folder; create it first")


def temporary_folder(copies: Path, name: str = "", within: str | None = None) -> Path:
    """Its name is short, since the path of a socket in it may have about 100 characters."""
    digest = hashlib.sha256(os.fsencode(copies)).hexdigest()[:8]
    return Path(within or tempfile.gettempdir()).resolve() / f"autoft-{digest}{name}"


def folder_for_copies(output_folder: Path) -> Path:
    """In the output folder, unless that cannot hold links, as on a mounted cloud drive."""
    copies = output_folder.resolve() / COPIES
    if sys.platform == "win32":  # it holds only temporary folders
        return copies
    link = output_folder / f".link-{os.urandom(4).hex()}"
    try:
        link.symlink_to(COPIES)
    except OSError as error:
        return temporary_folder(copies) if error.errno in _NO_LINKS else copies
    link.unlink()
    return copies


def remove_copies(output_folder: Path) -> None:
    """With the trials' temporary folders on this machine."""
    copies = folder_for_copies(output_folder)
    starts = [temporary_folder(copies), temporary_folder(copies, within=MEMORY)]
    found = [folder for start in starts for folder in start.parent.glob(f"{start.name}?*")]
    for folder in [*found, copies]:
        checkpoints.remove(folder, within=folder.parent)


def remove_compiled(output_folder: Path) -> None:
    checkpoints.remove(output_folder / STORE / COMPILED, within=output_folder)
    with suppress(OSError):  # it has downloads, which `resume` and `confirm` may need
        (output_folder / STORE).rmdir()
