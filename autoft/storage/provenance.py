"""Where a search comes from: the time, the versions, and the state of the script."""

import hashlib
import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import autoft
from autoft.frameworks import FRAMEWORKS

_PACKAGES = ("numpy", "scipy", "cmaes", "torch", *(one.name for one in FRAMEWORKS), "mpi4py")


def utc() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def digest(script_file: str | None) -> str:
    return hashlib.sha256(Path(script_file).read_bytes()).hexdigest() if script_file else ""


def versions() -> dict[str, str]:
    """Of what is installed beside autoft."""
    from importlib import metadata

    found = {"autoft": autoft.__version__, "python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def git_state(folder: Path) -> dict[str, str | bool | None]:
    """The commit that a folder is at, and whether tracked files differ from it."""

    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(folder), *words]
        return subprocess.run(
            command, capture_output=True, encoding="utf-8", errors="replace", check=True, timeout=20
        ).stdout.strip()

    try:
        commit = git("rev-parse", "HEAD")
        return {"git_commit": commit, "git_dirty": bool(git("status", "--porcelain", "-uno"))}
    except (OSError, subprocess.SubprocessError):
        return {"git_commit": None, "git_dirty": None}
