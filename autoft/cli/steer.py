"""`autoft add`, `autoft cancel` and `autoft stop`, from another shell."""

import time
from pathlib import Path

from autoft.cli.common import assignments, say, trial_numbered
from autoft.core import events
from autoft.core.errors import InputError, suggest
from autoft.core.flag import normal_name
from autoft.core.record import Record
from autoft.core.space import Params, key
from autoft.reporting import formatting
from autoft.storage import requests
from autoft.storage.journal import look_at, read_record
from autoft.storage.lock import is_held
from autoft.storage.paramfile.entries import read_value

PATIENCE = 90.0  # seconds; a network disk may hide a new file for a minute


def add(shown: str, words: list[str]) -> None:
    folder = Path(shown)
    record = read_record(folder)
    params = _configuration(record, words)
    for twin in record.history.by_params.get(key(params), []):
        if twin.state not in ("stopped", "failed") and twin.parent is None:
            raise InputError(f"trial {twin.id} has these values already, and is {twin.state}")
    request = events.Requested(requests.new_id(), "add", params=params)
    settings = " ".join(formatting.settings(record, params))
    path = requests.leave(folder, request)
    if _is_taken(folder, path):
        say(f"It is next, when a slot is free: {settings}")
    elif is_held(folder):
        say(f"The search has not answered yet. It will train this when it does: {settings}")
    else:
        from autoft.api.run import run_search
        from autoft.planning.plan import ResumeRequest

        run_search(ResumeRequest(shown, {}, only_added=True))


def cancel(shown: str, number: int) -> None:
    trial = trial_numbered(_running_search(shown), number, shown)
    if trial.ended:
        raise InputError(f"trial {number} has ended already: it is {trial.state}")
    _send(shown, events.Requested(requests.new_id(), "cancel", trial=number))
    say(f"Trial {number} is being stopped.")


def stop(shown: str) -> None:
    _running_search(shown)
    _send(shown, events.Requested(requests.new_id(), "stop"))
    say("No new trial starts. The search closes when the running ones have ended.")


def _configuration(record: Record, words: list[str]) -> Params:
    """Names that are left out take the best trial's values."""
    space, best = record.space, record.history.best
    values = {param.name: param.init for param in space.params}
    if best and best.in_space:
        values |= best.params
    by_name = {normal_name(param.name): param for param in space.entries}
    named = []
    for name, text in assignments(words):
        param = by_name.get(normal_name(name))
        if param is None:
            raise InputError(f"the search has no parameter '{name}'{suggest(name, space.names)}")
        if param.formula:
            raise InputError(f"{name} follows from its formula, {param.formula}")
        try:
            values[param.name] = read_value(param, text)
        except InputError as error:
            widen = "to go beyond the space, change it with `autoft resume --param_file`"
            raise InputError(f"{name}: {error}; {widen}") from None
        named.append(param.name)
    params = space.active(values)
    for name in named:
        if name not in params:
            raise InputError(f"{name} does not apply with the other values; see its `when`")
    return params


def _running_search(shown: str) -> Record:
    record, running = look_at(Path(shown))
    if not running:
        raise InputError(f"the search in {shown} is not running")
    return record


def _send(shown: str, request: events.Requested) -> None:
    path = requests.leave(Path(shown), request)
    if not _is_taken(Path(shown), path):
        path.unlink(missing_ok=True)
        raise InputError(f"the search in {shown} has ended, or does not answer")


def _is_taken(folder: Path, path: Path) -> bool:
    deadline = time.monotonic() + PATIENCE
    while path.exists() and is_held(folder) and time.monotonic() < deadline:
        time.sleep(requests.POLL_SECONDS / 2)
    return not path.exists()
