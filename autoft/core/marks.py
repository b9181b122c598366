"""Numbers that two runs of a script share exactly when they train alike."""

from typing import Literal

# By kind, in the order in which they came. A run has only the kinds that could be seen in it:
#   loss      the first one
#   settings  of the optimizers, at their steps 1, 2, 4, 8, ...
#   weights   at the same steps
#   scores    the first ones
#   end       of a run that came to its end: all its scores, and its last and its saved weights
#   files     the content of a saved model whose weights were not seen
Marks = dict[str, list[int]]
_WITHOUT_NOISE = ("loss", "settings")  # a GPU adds up gradients in any order, which these escape

# "noise": it differs in a way that a GPU can cause by itself. "files": only the saved bytes do.
Likeness = Literal["same", "differs", "noise", "files"]


def compare(trial: Marks, control: Marks, on_gpu: bool = False) -> Likeness:
    """As far as both have got."""
    differing = {
        kind
        for kind, marks in control.items()
        if any(one != other for one, other in zip(marks, trial.get(kind, []), strict=False))
        or ("end" in trial and len(marks) > len(trial.get(kind, [])))
    }
    if "end" in control:
        differing |= {kind for kind in trial if len(control.get(kind, [])) < len(trial[kind])}
    if differing <= {"files"}:
        return "files" if differing else "same"
    return "noise" if on_gpu and differing.isdisjoint(_WITHOUT_NOISE) else "differs"


def is_settled(trial: Marks, control: Marks) -> bool:
    """Whether the rest of a control could show nothing more."""
    has_caught_up = all(len(control.get(kind, [])) >= len(trial[kind]) for kind in trial)
    return has_caught_up or compare(trial, control) != "same"
