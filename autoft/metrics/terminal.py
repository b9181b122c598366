"""A script's raw output as lines of text."""

import re

LONGEST = 1 << 16  # of a longer line only the end is sure to be read
_CODES = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+\x07?)")
_WIPE = re.compile(r"(?<! ) ++\x1b\[A")  # an inner bar is wiped, and a line follows one row up
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029]+")


def as_text(data: bytes) -> str:
    """Text without escape codes, and no control characters but tabs and line ends."""
    text = data.decode("utf-8-sig", errors="replace")
    if "\x1b[A" in text:
        text = _WIPE.sub("", text)
    return _CONTROLS.sub(" ", _CODES.sub("", text))


class Lines:
    """Holds back a stream's unfinished line. A carriage return ends one too."""

    def __init__(self) -> None:
        self._rest = b""

    def whole(self, data: bytes) -> bytes:
        data = self._rest + data
        # A closing carriage return may be the first half of a Windows line end.
        end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        self._rest = data[end:][-LONGEST:]
        return data[:end]


def screen(data: bytes) -> list[str]:
    """The lines that are not blank, each as it was last drawn."""
    lines = (
        next((frame.rstrip() for frame in reversed(line.split("\r")) if frame.strip()), "")
        for line in as_text(data).split("\n")
    )
    return [line for line in lines if line]


def shortened(line: str) -> str:
    """Cut between words, since half of a secret would slip past masking."""
    if len(line) <= 400:
        return line
    return f"{line[:300].rpartition(' ')[0]} ... {line[-95:].partition(' ')[2]}"
