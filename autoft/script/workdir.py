"""A trial's private working folder: links to the user's files, but for the paths that it saves."""

import contextlib
import glob
import os
from fnmatch import fnmatchcase
from pathlib import Path

from autoft.core.recipe import MODEL, Recipe


class WorkDir:
    """`root` mirrors the highest folder that the script's relative paths reach."""

    def __init__(self, recipe: Recipe, trial_dir: Path) -> None:
        home = Path(recipe.cwd)
        self.original = [home, *home.parents][: recipe.climb + 1][-1]
        self.root = trial_dir / "work"
        self.model = trial_dir / MODEL
        self.below = home.relative_to(self.original)
        self.cwd = self.root / self.below
        self.saves = [Path(os.path.normpath(self.below / path)) for path in recipe.saves]
        self.private = [self.below / path for path in recipe.private]

    def create(self, output_dir: Path) -> None:
        self._mirror(Path(), [path.parts for path in [*self.saves, *self.private]], output_dir)

    def _mirror(self, folder: Path, saves: list[tuple[str, ...]], output_dir: Path) -> None:
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for entry in (self.original / folder).iterdir():
            path = folder / entry.name
            inside = [parts[1:] for parts in saves if _matches(entry.name, parts[0])]
            if () in inside:
                if entry.is_dir() and (entry.name,) in saves:  # the script may count on it
                    (self.root / path).mkdir()
            elif entry.is_dir() and (inside or self.below.is_relative_to(path)):
                self._mirror(path, inside, output_dir)
            elif entry != output_dir:
                (self.root / path).symlink_to(entry, entry.is_dir())

    def gather(self) -> None:
        """Moves what the trial saved into its model folder, and takes the mirror down."""
        for folder, folders, files in os.walk(self.root):
            for link in (Path(folder, name) for name in [*folders, *files]):
                mirrored = self.original / link.relative_to(self.root)
                if link.is_symlink() and link.readlink() == mirrored:
                    link.unlink()
        for pattern in self.saves:
            found = glob.glob(str(pattern), root_dir=self.root)
            exact = os.path.lexists(self.root / pattern)
            for saved in [self.root / pattern] if exact else [self.root / path for path in found]:
                self._keep(saved, alone=len(self.saves) == 1, exact=exact)
        for folder, _, _ in os.walk(self.root, topdown=False):
            with contextlib.suppress(OSError):  # whatever else the script wrote stays
                os.rmdir(folder)

    def _keep(self, saved: Path, alone: bool, exact: bool) -> None:
        if alone and exact and saved.is_dir() and not self.model.exists():
            target = self.model
        elif alone and not (self.model / saved.name).exists():
            target = self.model / saved.name
        else:
            base = self.cwd if saved.is_relative_to(self.cwd) else self.root
            target = self.model / saved.relative_to(base)
        if not target.exists() and (not saved.is_dir() or any(saved.iterdir())):
            target.parent.mkdir(parents=True, exist_ok=True)
            saved.rename(target)


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)
