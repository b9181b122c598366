"""`autoft resume --param_file`: going on with a changed search space."""

import math
from dataclasses import replace

from autoft.core.errors import InputError
from autoft.core.recipe import Recipe
from autoft.core.record import Record
from autoft.core.space import Space
from autoft.core.space_change import in_new_space
from autoft.search import budget


def with_dropped(record: Record, space: Space) -> Space:
    """A parameter with no effect keeps its entry, and so stays out, unless it has a new range."""
    entries = {param.name: param for param in space.entries}
    for param in record.space.pinned:
        has_parents = param.when.keys() <= entries.keys()
        if has_parents and entries.get(param.name) in (None, param.at_its_start()):
            entries[param.name] = param
    return Space.of(entries.values())


def joined_recipe(old: Recipe, new: Recipe, new_code: bool) -> Recipe:
    """For the new parameters, and for the removed ones that earlier trials have."""
    if not new_code and not old.has_sources_of(new):
        raise InputError("the script has changed since the search began; add --new_code to use it")
    sources = old.sources | new.sources
    own_values = new.own_values | old.own_values
    flags = old.flags | new.flags
    return replace(new, code=old.code, flags=flags, sources=sources, own_values=own_values)


def more_budget(record: Record) -> dict[str, object]:
    """An ended search gets as much again as it had at first."""
    first, now, history = record.first_options, record.options, record.history
    more: dict[str, object] = {}
    if now.trial_cap:
        more["n_trials"] = len(history.trials) + (first.trial_cap or now.trial_cap)
    if now.wall_seconds:
        more["budget"] = f"{math.ceil(record.elapsed + (first.wall_seconds or now.wall_seconds))}s"
    elif now.trainings:
        spent = math.ceil(budget.trainings_spent(history))
        more["budget"] = f"{(spent + (first.trainings or now.trainings)) * len(now.repeats):g}"
    return more


def what_is_kept(record: Record, space: Space, own_values: dict[str, object]) -> list[str]:
    results = record.history.results
    space = space.without([param.name for param in record.space.pinned if param in space.params])
    dropped = [t for t in results if in_new_space(space, t.params, own_values) is None]
    notes = [f"{len(results) - len(dropped)} of {len(results)} earlier trials inform the search."]
    for name in space.names:
        if name not in record.declared.names and name in own_values:
            notes.append(f"They ran with the script's own {name}, {own_values[name]}.")
        elif name not in record.declared.names:
            notes.append(f"The script's own value of {name} is not known.")
    if dropped:
        numbers = ", ".join(str(trial.id) for trial in sorted(dropped, key=lambda t: t.id)[:12])
        notes.append(
            f"The others ({numbers}{', ...' * (len(dropped) > 12)}) ran with values that the new "
            "space lacks. They stay in the results and can still win, but only hint where to look."
        )
    return notes
