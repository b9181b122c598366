"""What a trial may change. Whatever is not named here is copied when the trial writes to it."""

from __future__ import annotations

import marshal
import os

VARIABLE = "AUTOFT_ISOLATION"
# Whose a file is.
OWN = "own"  # in the trial's copy
USERS = "user's"  # the trial reads it, and gets a copy to write to
SHARED = "shared"  # all trials write to it in place
READ_ONLY = "read-only"  # the output folder, but for the trial's own folder in it

SYSTEM = ("/dev", "/proc", "/sys")  # CUDA and NCCL write to these
MEMORY = "/dev/shm"  # people use it as a fast disk, so it is private too
DRIVERS_MEMORY = f"{MEMORY}/cuda"  # how the names begin that the driver shares with its services
COMPILED = "compiled"  # in the store: what compilers have made


def is_inside(path: str, folder: str) -> bool:
    """True for the folder itself, too."""
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


class Policy:
    """All paths are absolute and have no links in them. The disk's root is the empty string."""

    def __init__(
        self,
        root: str,
        copies: dict[str, str],
        shared: list[str],
        outputs: list[str],
        store: str,
        guarded: bool,
    ) -> None:
        self.root = root  # the project's folder P is copied to ROOT + P
        self.copies = copies  # the folder that stands in for the project, for /tmp, and for /
        self.shared, self.outputs = shared, outputs
        self.store = store  # the shared folder for downloads
        self.guarded = guarded  # whether the kernel shows every program these copies
        self._fields = (root, copies, shared, outputs, store, guarded)
        # The copies lie in these. They are listed as empty, or a walk would never end.
        apart = [place for place in copies.values() if not is_inside(place, root)]
        self.holders = set(map(os.path.dirname, [root, *apart]))
        # Where each of these lies, and whose it is. All else goes with its folder.
        self.borders = {
            **{path: (path, SHARED) for path in (*SYSTEM, *shared)},
            **{path: (path, READ_ONLY) for path in (*outputs, *self.holders)},
            **{path: (place, OWN) for path, place in copies.items()},
        }

    def encode(self) -> str:
        return marshal.dumps(self._fields, 2).hex()  # json would need imports at start-up

    @classmethod
    def from_environment(cls) -> Policy | None:
        text = os.environ.get(VARIABLE)
        return cls(*marshal.loads(bytes.fromhex(text))) if text else None

    def is_own(self, place: str) -> bool:
        return any(is_inside(place, folder) for folder in self.copies.values())

    @property
    def trial_file(self) -> str:
        """Names the trial's folder. A fork server's policy is the same for all its trials."""
        return f"{self.root}.trial"

    def writable(self) -> list[str]:
        """The folders and files outside which nothing is ever written."""
        return [*SYSTEM, *self.holders, *self.outputs, *self.shared]


def refusal(path: str) -> str:
    return f"a trial may not change {path}. To let all trials write there, add --shared {path}"
