"""Which of a trial's files go into best_model/. A file that nothing is known about does."""

import json
import re
from collections.abc import Collection
from pathlib import Path

from autoft.storage.atomic import write_text
from autoft.storage.kinds import is_credentials, is_training_state, is_weights

NAME = "selection.json"  # in a trial's folder: each path in best_model/, with its source
_NUMBERED = re.compile(r"(checkpoint|ckpt|epoch|step|global_step|iter)[-_=]?\d+", re.IGNORECASE)
_LOADS_AS_FOLDER = ("config.json", "adapter_config.json", "modules.json", "model_index.json")


def choose(
    model: Path, trial_dir: Path, scored: Collection[Path], others: Collection[Path]
) -> str | None:
    """Writes the selection. Returns the scored checkpoint's path in best_model/, where known."""
    files = sorted(path.relative_to(model) for path in model.rglob("*") if not _is_folder(path))
    best = [name for name in files if model / name in scored]
    rest = {name for name in files if model / name in others and name not in best}
    if best:
        selected, checkpoint = _around(best, rest, files)
    else:
        selected, checkpoint = {name: name for name in files}, None
    folders = {name.parent for name in files if name.name.startswith("optimizer.")}
    selected = {
        name: source
        for name, source in selected.items()
        # People upload best_model/, so a key that the script wrote for itself stays behind.
        if source in best or not (_is_for_training(source, folders) or is_credentials(source))
    }
    if selected and selected != {name: name for name in files}:
        names = {name.as_posix(): source.as_posix() for name, source in selected.items()}
        write_text(trial_dir / NAME, json.dumps(names, indent=1) + "\n")
    return checkpoint


def read(model: Path, trial_dir: Path) -> dict[Path, Path] | None:
    """Each path in best_model/ with its source. None if the whole model goes there."""
    if not (trial_dir / NAME).exists():
        return None
    names = json.loads((trial_dir / NAME).read_bytes())
    pairs = ((Path(name), model / source) for name, source in names.items())
    return {name: source for name, source in pairs if source.exists() and _stays_inside(name)}


def left_out(model: Path, trial_dir: Path) -> dict[Path, str]:
    """The files and folders of a trial's model that best_model/ would not get, with the reason."""
    selected = read(model, trial_dir)
    sources = set((selected or {}).values())
    folders = {folder for source in sources for folder in source.parents}
    reasons = {}
    for path in sorted(model.rglob("*")) if selected else []:
        if path.parent in folders and not (path in sources or path in folders):
            why = "another epoch's, or a copy"
            if is_training_state(path):
                why = "only for going on training"
            elif is_credentials(path):
                why = "by its name, it may hold a credential"
            reasons[path.relative_to(model)] = why
    return reasons


def _is_for_training(name: Path, with_optimizer: set[Path]) -> bool:
    """A scaler or a scheduler with no optimizer beside it is a part of the model."""
    is_ambiguous = name.name.startswith(("scaler", "scheduler"))
    return is_training_state(name) and (not is_ambiguous or name.parent in with_optimizer)


def _around(best: list[Path], rest: set[Path], files: list[Path]) -> tuple[dict[Path, Path], str]:
    """The selection for a known checkpoint, and that checkpoint's path in it."""
    first = min(best, key=lambda name: (len(_numbered_folders(name)), len(name.parts)))
    home = first.parent
    # Numbered folders hold other epochs, or the same one again.
    dropped = {folder for name in [*best, *rest] for folder in _numbered_folders(name)}
    if home / "config.json" in files:  # so does a whole model of another state, such as last/
        folders = {name.parent for name in rest if is_weights(name)}
        folders -= {folder for name in best for folder in name.parents}
        dropped |= {folder for folder in folders if folder / "config.json" in files}
    dropped -= set(first.parents)
    kept = [name for name in files if name not in rest and dropped.isdisjoint(name.parents)]
    best = [name for name in best if name in kept]

    def loads_as_folder(folder: Path) -> bool:
        return any(folder / name in kept for name in _LOADS_AS_FOLDER)

    while home.parts and any(home.parent / name in kept for name in _LOADS_AS_FOLDER[2:]):
        if _NUMBERED.fullmatch(home.name):
            break
        home = home.parent  # it is one part of a pipeline
    by_own_name = any(name.suffix in (".pt", ".pth", ".ckpt") for name in best)
    if by_own_name or not (loads_as_folder(home) and all(n.is_relative_to(home) for n in best)):
        if len({name.parent for name in best}) > 1 and len({name.name for name in best}) == 1:
            return {name: name for name in kept}, "."  # one model for each fold
        named = min(best, key=lambda name: ("best" not in name.name.lower(), len(name.parts)))
        return {name: name for name in kept}, named.as_posix()
    # A loader must not find other weights at the top.
    outside = [name for name in kept if not name.is_relative_to(home)]
    selected = {name: name for name in outside if len(name.parts) > 1 or not _is_model_part(name)}
    selected |= {name.relative_to(home): name for name in kept if name.is_relative_to(home)}
    return selected, "."


def _numbered_folders(name: Path) -> list[Path]:
    return [folder for folder in name.parents if _NUMBERED.fullmatch(folder.name)]


def _is_model_part(name: Path) -> bool:
    is_named_so = name.name.startswith(("model", "pytorch_model", "adapter_model"))
    return is_named_so and (is_weights(name) or name.name.endswith(".index.json"))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _stays_inside(name: Path) -> bool:
    return not name.is_absolute() and ".." not in name.parts
