"""Starts the isolation in one Python process of a trial."""

from __future__ import annotations

import os

from . import current


def install() -> None:
    if current.policy and os.name == "nt":
        from . import windows

        windows.install(current.policy)
    if current.view is None:
        return
    from . import bytecode, downloads, later_program, old_state, stand_ins

    if current.view.policy.guarded:
        from . import guarded

        guarded.install(current.view)
    else:
        from . import programs, unguarded

        unguarded.install(current.view)
        programs.install(current.view)
    stand_ins.finish(current.view)
    bytecode.install(current.view)
    downloads.install(current.view.policy.store)
    current.on_read += [old_state.on_read, later_program.on_read]
