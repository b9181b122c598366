"""Reports a SIGTERM that the script handles: a framework may then exit with 0."""

from __future__ import annotations

from .. import channel, training

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Reporting:
    def __init__(self, handler: Any) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: Any) -> Any:
        if _is_the_training():
            channel.send("terminated")
        return self.handler(number, frame)


def _is_the_training() -> bool:
    """False in a data loader's worker or a logging service, which the script itself may end."""
    is_command = channel.is_first_process()
    return not channel.is_forked_by_script() and (is_command or training.has_stepped())


def _as_set(handler: Any) -> Any:
    return handler.handler if isinstance(handler, _Reporting) else handler


def patch_handlers(module: Any) -> None:
    set_handler, get_handler = module.signal, module.getsignal

    def signal(signalnum: int, handler: Any) -> Any:
        if signalnum == module.SIGTERM and callable(handler):
            handler = _Reporting(handler)
        return _as_set(set_handler(signalnum, handler))

    def getsignal(signalnum: int) -> Any:
        return _as_set(get_handler(signalnum))

    module.signal, module.getsignal = signal, getsignal


PATCHES = {"signal": patch_handlers}
