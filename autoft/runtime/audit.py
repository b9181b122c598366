"""The audit events by which a write to a file is seen."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COMPILED_WRITE = "autoft.compiled_write"  # autoft's own event, since Python has none for this
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR


def opens_to_write(event: str, args: tuple[Any, ...]) -> bool:
    return event == "open" and bool(args[2] & WRITE_FLAGS)
