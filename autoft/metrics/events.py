"""Takes the runtime's events out of a trial's output."""

import ast
from collections.abc import Iterator
from typing import Any

from autoft.runtime.channel import MARK

TraceEvent = dict[str, Any]  # "event" names its kind
_LONGEST = 1 << 16
_STEP = b"{'event': 'step'}"


class EventSplitter:
    """An event may stand in the middle of a line of the output, and of a chunk that is read."""

    def __init__(self) -> None:
        self._rest = b""

    def split(self, data: bytes) -> Iterator[bytes | TraceEvent]:
        data, self._rest = self._rest + data, b""
        at = 0
        while (start := data.find(MARK, at)) >= 0:
            if start > at:
                yield data[at:start]
            end = data.find(b"\n", start)
            if end < 0 and len(data) - start < _LONGEST:
                self._rest = data[start:]
                return
            at = len(data) if end < 0 else end + 1
            yield _parse(data[start + len(MARK) : end]) or data[start:at]
        start = data.rfind(MARK[:1], max(at, len(data) - len(MARK)))
        if start >= 0 and MARK.startswith(data[start:]):
            data, self._rest = data[:start], data[start:]
        if data[at:]:
            yield data[at:]


def _parse(literal: bytes) -> TraceEvent | None:
    if literal == _STEP:
        return {"event": "step"}
    try:
        event = ast.literal_eval(literal.decode())
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return None
    return event if isinstance(event, dict) and "event" in event else None
