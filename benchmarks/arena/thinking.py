"""The time of a proposal and of a whole trial's decisions, as a search of 20 parameters grows."""

import time

import numpy as np
import scipy.optimize  # noqa: F401  # so that its import is not timed

import autoft
from autoft.core import events

PARAMETERS = 20
TIMED = 40  # trials at each size


def curve(params: dict[str, float]) -> list[float]:
    loss = sum((value - 0.3) ** 2 / (1 + i) for i, value in enumerate(params.values()))
    return [-loss - 1 / step for step in range(1, 11)]


def search_with(trials: int) -> autoft.Search:
    """Random trials, a third of them finished."""
    space = [
        {"name": f"x{i}", "type": "float", "greater_than": 0, "lower_than": 1, "init_value": 0.5}
        for i in range(PARAMETERS)
    ]
    search = autoft.Search({"param_list": space}, seed=0, budget="30d")
    history = search.history
    for n, point in enumerate(np.random.default_rng(0).uniform(-1, 1, (trials, PARAMETERS))):
        history.apply(events.Proposed(n, point.tolist(), history.space.decode(point)))
        scores = curve(history.trials[n].params)[: 1 if n % 3 else None]
        for step, score in enumerate(scores, 1):
            history.apply(events.Reported(n, score, step, 10.0 * step, 10))
        state, final = ("stopped", None) if n % 3 else ("finished", score)
        history.apply(events.Ended(n, state, final, 10.0 * step))
    return search


def main() -> None:
    for size in (200, 2000):
        search, asking, all_told = search_with(size), [], []
        for _ in range(TIMED):
            start = time.process_time()
            trial = search.ask()
            asking.append(time.process_time() - start)
            *early, last = curve(trial.params)
            if all(search.report(trial, score) for score in early):
                search.tell(trial, last)
            all_told.append(time.process_time() - start)
        print(
            f"at {size:4} trials: {1000 * np.mean(asking):.0f} ms a proposal "
            f"({1000 * max(asking):.0f} ms at most, with a fit of the kernel), "
            f"{1000 * np.mean(all_told):.0f} ms with the trial's reports"
        )


if __name__ == "__main__":
    main()
