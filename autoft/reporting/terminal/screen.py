"""Prints lines to a terminal, a pipe or a file. A failed write never ends the search."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, TextIO, cast

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text

Line = Sequence[str | tuple[str, str]]  # pieces of text, each with or without a style

_ASCII = str.maketrans("━─▁▂▃▄▅▆▇█·…", "=-__..oo**|~")


def unstyled(line: Line) -> str:
    return "".join(piece if isinstance(piece, str) else piece[0] for piece in line)


class Screen:
    """Prints lines. On a terminal it colours them, and can keep a panel up to date below them."""

    def __init__(self, stream: TextIO | None, plain: bool = False) -> None:
        self._stream = _Stream(stream)
        self._live: Live | None = None
        self.plain = plain or not self._stream.isatty()
        if not self.plain:
            from rich.console import Console

            self._console = Console(file=cast(IO[str], self._stream), force_terminal=True)

    @property
    def size(self) -> tuple[int, int]:
        return (80, 24) if self.plain else self._console.size

    def print(self, lines: Sequence[Line]) -> None:
        if lines and self.plain:
            self._stream.write("".join(unstyled(line) + "\n" for line in lines))
        elif lines:
            # The terminal wraps long lines itself, so that a command can be copied whole.
            self._console.print(_styled(lines), soft_wrap=True)

    def show(self, panel: Sequence[Line]) -> None:
        if self._live is None:
            from rich.live import Live

            self._live = Live(
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
            self._console.show_cursor()  # a kill would leave it hidden
        self._live.update(_styled(panel), refresh=True)

    def hide(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


def _styled(lines: Sequence[Line]) -> Text:
    from rich.text import Text

    newline = Text("\n", no_wrap=True, overflow="ellipsis")
    return newline.join(Text.assemble(*line) for line in lines)


class _Stream:
    """Escapes what the encoding lacks, and drops the output once the reader has closed it."""

    def __init__(self, file: TextIO | None) -> None:
        self._file = file
        self.encoding = getattr(file, "encoding", None) or "utf-8"

    def isatty(self) -> bool:
        if not self._file or self._file.closed or os.environ.get("TERM") in ("dumb", "unknown"):
            return False
        with contextlib.suppress(OSError, AttributeError):
            if os.tcgetpgrp(self._file.fileno()) != os.getpgrp():
                return False  # a job in the background must not draw over the shell
        return self._file.isatty()

    def write(self, text: str) -> None:
        if not self._file:
            return
        if not self.encoding.lower().startswith("utf"):
            text = text.translate(_ASCII)
        try:
            self._file.write(text.encode(self.encoding, "backslashreplace").decode(self.encoding))
            self._file.flush()
        except (OSError, ValueError):
            # Python flushes again as it exits, and would turn that failure into status 120.
            with contextlib.suppress(OSError, ValueError), open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._file.fileno())
            self._file = None

    def flush(self) -> None:
        """Every write has been flushed."""
