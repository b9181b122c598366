"""The frozen code: a copy of the project's source and config files, in the output folder."""

import itertools
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoft.storage import checkpoints, journal
from autoft.storage.kinds import is_credentials

FOLDER = "code"  # holds the versions 1/, 2/, ...
PARENT = "_parent"  # stands for ".." in a stored name
_SOURCE = re.compile(r"\.(py|pyx|ipynb|sh|bash|zsh|sbatch|slurm|r|jl|lua|pl|js|cu|cuh|cpp|cc|c|h)$")
_CONFIG = re.compile(r"\.(ya?ml|toml|cfg|ini|conf|json|jsonnet|gin|jinja2?|j2|txt|args)$")
# These names often hold credentials too. They are not frozen, which does no harm where they do not.
_MAYBE_SECRET = re.compile(
    r"^env($|\.)|(^|[\W_])(secrets?|credentials?|passwords?|token|keys?|apikeys?)(\.\w+)?$"
)
_NOT_CODE = ("__pycache__", "node_modules", "site-packages", "wandb", "mlruns")
_MAX_ENTRIES = 1000  # a larger folder, or a larger tree with no source file, holds data
_MAX_SOURCE_BYTES, _MAX_CONFIG_BYTES = 16 << 20, 256 << 10
_MAX_SOURCES, _MAX_CONFIGS = 5000, 500


@dataclass(frozen=True)
class CodeFile:
    content: bytes
    executable: bool
    modified_ns: int  # keeps the user's .pyc files valid


CodeFiles = dict[str, CodeFile]  # by stored name


def stored_name(path: str | Path, cwd: str) -> str:
    """A path relative to the working folder, in a form that stays inside another folder."""
    parts = Path(os.path.relpath(path, cwd)).parts
    return "/".join(PARENT if part == os.pardir else part for part in parts)


def original_path(name: str, cwd: str) -> str:
    parts = (os.pardir if part == PARENT else part for part in name.split("/"))
    return os.path.normpath(os.path.join(cwd, *parts))


def project_folders(cwd: str, script_file: str | None) -> list[str]:
    """The working folder and the script's folder, each widened to its git repository."""
    folders = [Path(cwd)]
    if script_file and script_file.endswith((".py", ".ipynb")):
        script = Path(script_file).resolve()
        if {"site-packages", "dist-packages"}.isdisjoint(script.parts):
            folders.append(script.parent)
    roots = list(dict.fromkeys(map(_repository, folders)))
    return [str(root) for root in roots if not set(roots) & set(root.parents)]


def is_environment(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in ("pyvenv.cfg", "conda-meta"))


def read_project(cwd: str, script_file: str | None, output_folder: Path) -> CodeFiles:
    """The project's code as it is now. Where there is too much, the nearest files come first."""
    starts = project_folders(cwd, script_file)
    near = [cwd, os.path.dirname(script_file or cwd)] if script_file else [cwd]
    starts += [path for path in near if any(Path(path).is_relative_to(root) for root in starts)]
    paths = {path for start in set(starts) for path in _scan(start, str(output_folder), True)[0]}

    def distance(path: str) -> tuple[bool, int, str]:
        return path != script_file, min(os.path.relpath(path, n).count(os.sep) for n in near), path

    ordered = sorted(paths, key=distance)
    sources = [path for path in ordered if not _CONFIG.search(path.lower())][:_MAX_SOURCES]
    configs = [path for path in ordered if _CONFIG.search(path.lower())][:_MAX_CONFIGS]
    code = {}
    for group, limit in ((sources, _MAX_SOURCE_BYTES), (configs, _MAX_CONFIG_BYTES)):
        for path in group:
            file = _read(path, limit)
            if file and not re.search(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----(\n|\\n)", file.content):
                code[stored_name(path, cwd)] = file
    return code


def frozen_names(folder: Path) -> list[str]:
    """The stored names in a version, nearest to the working folder first."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(names, key=lambda name: (name.count("/"), name))


def read_frozen(folder: Path) -> CodeFiles:
    files = ((name, _read(str(folder / name), _MAX_SOURCE_BYTES)) for name in frozen_names(folder))
    return {name: file for name, file in files if file}


def freeze(code: CodeFiles, folder: Path) -> None:
    """Writes a version, whole or not at all. Code may hold tokens, so it is the owner's alone."""
    draft = folder.with_name(f".{folder.name}.draft")
    folder.parent.mkdir(exist_ok=True)
    checkpoints.remove(draft, within=folder.parent)
    draft.mkdir(mode=0o700)
    for name, file in code.items():
        path = draft / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
        with suppress(PermissionError):  # a mount on which all files have one mode and owner
            path.chmod(0o700 if file.executable else 0o600)
            os.utime(path, ns=(file.modified_ns, file.modified_ns))
    draft.rename(folder)


def changed_files(frozen: CodeFiles, current: CodeFiles, cwd: str) -> list[str]:
    """Those edited or removed since, and new source files, relative to the working folder."""
    names = [n for n in frozen if n not in current or frozen[n].content != current[n].content]
    names += [name for name in current if name not in frozen and is_source(name)]
    return sorted(os.path.relpath(original_path(name, cwd), cwd) for name in names)


def is_source(name: str) -> bool:
    return bool(_SOURCE.search(name.lower()))


def list_at_most(folder: str, count: int) -> Sequence[os.DirEntry[str]] | None:
    """None for a folder that has more entries, or cannot be read."""
    try:
        with os.scandir(folder) as listing:
            entries = list(itertools.islice(listing, count + 1))
    except OSError:
        return None
    return entries if len(entries) <= count else None


def _repository(folder: Path) -> Path:
    below_home = itertools.takewhile(lambda path: path != Path.home(), [folder, *folder.parents])
    return next((path for path in below_home if (path / ".git").exists()), folder)


def _scan(folder: str, output_folder: str, top: bool = False) -> tuple[list[str], int]:
    """The code files in a tree, and how many entries were looked at."""
    entries = list_at_most(folder, 1_000_000 if top else _MAX_ENTRIES)
    if entries is None:
        return [], _MAX_ENTRIES
    files = [entry.path for entry in entries if _is_code(entry)]
    seen, has_source = len(entries), top or any(map(is_source, files))
    for child in _code_folders(entries, output_folder):
        if seen > (100 * _MAX_ENTRIES if has_source else _MAX_ENTRIES):
            break
        found, count = _scan(child, output_folder)
        files += found
        seen += count
        has_source = has_source or any(map(is_source, found))
    return files if has_source or seen <= _MAX_ENTRIES else [], seen


def _code_folders(entries: Sequence[os.DirEntry[str]], output_folder: str) -> Iterator[str]:
    for entry in sorted(entries, key=lambda entry: entry.name):
        if not entry.is_dir(follow_symlinks=False) or entry.name.startswith("."):
            continue
        is_search = entry.path == output_folder or os.path.exists(f"{entry.path}/{journal.NAME}")
        if not (is_search or entry.name in _NOT_CODE or is_environment(entry.path)):
            yield entry.path


def _is_code(entry: os.DirEntry[str]) -> bool:
    name = entry.name.lower()
    if not entry.is_file(follow_symlinks=False):
        return False
    if (is_credentials(Path(name)) or _MAYBE_SECRET.search(name)) and not is_source(name):
        return False
    if "." not in name and os.access(entry.path, os.R_OK | os.X_OK):
        with open(entry.path, "rb") as file:
            return file.read(2) == b"#!"
    return is_source(name) or bool(_CONFIG.search(name))


def _read(path: str, limit: int) -> CodeFile | None:
    try:
        status = os.stat(path)
        if status.st_size > limit:
            return None
        content = Path(path).read_bytes()
    except OSError:  # not ours to read, or gone meanwhile
        return None
    return CodeFile(content, bool(status.st_mode & stat.S_IXUSR), status.st_mtime_ns)
