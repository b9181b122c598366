"""Errors that reach the user as one message and an exit status."""

import errno
from collections.abc import Iterable


class AutoftError(Exception):
    """The search cannot go on."""

    status = 1


class InputError(AutoftError, ValueError):
    """The command line or one of the user's files is wrong."""

    status = 2


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, if any is near."""
    import difflib  # only errors pay for it

    by_lower = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.5)
    return f"; did you mean '{by_lower[near[0]]}'?" if near else ""


def explain(error: BaseException) -> AutoftError:
    """Any error as one of ours. What autoft did not foresee keeps its traceback."""
    if isinstance(error, AutoftError):
        return error
    if not isinstance(error, OSError):
        import traceback

        return AutoftError("an internal error:\n" + "".join(traceback.format_exception(error)))
    where = f" at {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return AutoftError(f"the disk is full ({error.strerror}{where}); make room, then resume")
    return AutoftError(f"{error.strerror or error}{where}")
