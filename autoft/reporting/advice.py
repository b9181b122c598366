"""What to know about a result, and what to do next. Silent unless the trials bear it out."""

import math
import re
import statistics
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, pairwise

from autoft.core import events
from autoft.core.history import History
from autoft.core.record import Record
from autoft.core.space import Param, is_number
from autoft.core.trial import OUT_OF_MEMORY
from autoft.reporting import facts, formatting

ENOUGH = 8  # finished trials, below which the leaders' values may be anything


def importance(record: Record) -> dict[str, float] | None:
    """Each parameter's share of the score's variation; None where that cannot be told."""
    history = record.history
    if history.best is None or record.options.continues_models:
        return None
    return _shares(history, len(history.results))


@lru_cache(maxsize=1)  # the summary and the page both ask
def _shares(history: History, results: int) -> dict[str, float] | None:
    from autoft.search import gp  # loads numpy

    return gp.importance(history)


def why_no_importance(record: Record) -> str:
    if record.options.continues_models:
        return (
            "Cannot be told here: a trial's score also depends on the model that it went on from."
        )
    return "Too few trials to tell: so far, no parameter's effect stands out from the noise."


def caveats(record: Record) -> Iterator[str]:
    history, best = record.history, record.history.best
    if best is None:
        return
    if best.parent is not None:
        chain = history.chain(best)
        yield (
            f"The winner is a chain of {len(chain)} settings (trials "
            f"{' > '.join(str(link.id) for link in chain)}): each went on from the model before "
            "it, so its gain includes that further training. The best values are the last link's; "
            "read the chain in report.html, or by the parent column of trials.csv."
        )
    continued = [trial for trial in history.results if trial.parent is not None]
    if continued and all(trial.state == "failed" for trial in continued):
        first = continued[0]
        yield (
            f"Every trial that continued a model failed. Trial {first.id}: "
            + ": ".join(
                [
                    formatting.safe(record, first.reason),
                    *formatting.output_lines(record, first.output)[-1:],
                ]
            )
        )
    if not best.saved:
        yield (
            "The winner saved no model, so there is no best_model/. If the script does save one, "
            "tell autoft where with --checkpoint_flag or --saves."
        )
    once = all(len(trial.curve) <= 1 for trial in history.results)
    if record.options.evaluator == "earlystop" and once and len(history.results) > 1:
        how = "Print it" if record.metric else "Print a score, name it with --metric, and do so"
        yield (
            f"The script gave its score only once, so every trial ran to its end. {how} after "
            "each validation: poor trials then stop early, and the same budget tries more settings."
        )


def advice(record: Record, shown: str) -> list[str]:
    shares = importance(record) or {}
    tips: list[str | None] = []
    idle = []
    for param in record.space.params:
        if tip := _out_of_memory(record, param):
            tips.append(tip)
        elif shares and _makes_no_difference(record, param, shares[param.name]):
            idle.append(formatting.printable(param.name))
        elif shares:
            tips.append(_presses_on_bound(record, param, shares[param.name]))
    if idle:
        tips.append(
            f"{', '.join(idle)} made no visible difference. Leave {'them' if idle[1:] else 'it'} "
            "out of the next search, and the rest get more of the budget."
        )
    return [tip for tip in [*tips, _all_the_same(record), _still_improving(record, shown)] if tip]


def _presses_on_bound(record: Record, param: Param, share: float) -> str | None:
    """A search drifts to the bounds of what does not matter, so the parameter must."""
    ranked = facts.leaders(record, len(record.history.results))
    trials = [trial for trial in ranked if param.name in trial.params]
    if param.values or (param.count or 4) < 4 or share < 0.05 or len(trials) < ENOUGH:
        return None
    last = param.nth(param.count - 1) if param.count else param.high
    for side, key, bound in (("lower", "greater_than", param.low), ("upper", "lower_than", last)):
        gaps = [abs(param.encode(t.params[param.name]) - param.encode(bound)) / 2 for t in trials]
        away = [trial for trial, gap in zip(trials, gaps, strict=True) if gap > 0.25]
        at_bound = gaps[0] <= 0.05 or gaps[0] == min(gaps) <= 0.1
        pressing = trials[0] is ranked[0] and at_bound and statistics.median(gaps[:3]) <= 0.15
        if pressing and away and away[0].score != trials[0].score and _can_widen(param, side):
            return (
                f"The best values of {formatting.printable(param.name)} press on its {side} bound, "
                f"{formatting.number(bound)}. Widen the range ({key}) and search again."
            )
    return None


def _can_widen(param: Param, side: str) -> bool:
    """Not below no dropout or one layer, nor above the whole of a fraction."""
    if side == "lower":
        return param.low != 0 and not (param.type == "int" and param.low == 1)
    return param.log or not 0.99 <= param.high <= 1


def _makes_no_difference(record: Record, param: Param, share: float) -> bool:
    finished = facts.leaders(record, len(record.history.results))
    places = [param.encode(t.params[param.name]) for t in finished if param.name in t.params]
    tried = sum(t.state != "failed" and param.name in t.params for t in record.history.results)
    if share >= 0.01 or len(places) < ENOUGH or tried < 2 * ENOUGH:
        return False
    # Beside a cliff, such as divergence, every share is small: then the leaders must disagree.
    drops = [abs((a.score or 0.0) - (b.score or 0.0)) for a, b in pairwise(finished)]
    if share >= 0.005 or max(drops) > sum(drops) / 2:
        places = places[: max(len(places) // 4, 5)]
    return max(places) - min(places) >= 1 if param.ordered else len(set(places)) == param.count


def _out_of_memory(record: Record, param: Param) -> str | None:
    trials = [t for t in record.history.results if is_number(t.params.get(param.name))]
    fitted = [t.params[param.name] for t in trials if t.state != "failed"]
    burst = [t.params[param.name] for t in trials if t.reason.startswith(OUT_OF_MEMORY)]
    if not fitted:
        return None
    most = max(fitted)
    above = sum(value > most for value in burst)
    # How often the largest values would all be among the failures by luck alone.
    luck = math.comb(len(burst), above) / math.comb(len(burst) + len(fitted), above)
    likely_cause = re.search(r"(?i)batch|(?<![a-z])bsz?(?![a-z])", param.name)
    if above < 2 or 2 * above < len(burst) or (luck > 0.001 and not likely_cause):
        return None
    name, limit = formatting.printable(param.name), formatting.brief(record, most)
    return f"{name} above {limit} ran out of memory ({above} trials). Keep it at {limit} or less."


def _all_the_same(record: Record) -> str | None:
    scores = [trial.score for trial in record.history.results if trial.score is not None]
    if len(scores) < ENOUGH or len(set(scores)) > 1:
        return None
    return "Every finished trial has the same score. Check that the script uses the tuned values."


def _still_improving(record: Record, shown: str) -> str | None:
    """One late record happens by luck, so it takes two, and a real part of the whole gain."""
    history, options = record.history, record.options
    if not record.closed or record.closed.why != events.BUDGET_SPENT:
        return None
    scores = [history.signed_score(trial) for trial in history.results if trial.score is not None]
    if len(scores) < ENOUGH:
        return None
    bests = list(accumulate(scores, max))
    late = bests[-(len(bests) // 4) - 1 :]
    whole = bests[-1] - max(bests[0], statistics.median(scores[: len(scores) // 2]))
    if len(set(late)) < 3 or late[-1] - late[0] < 0.1 * whole:
        return None
    more = (
        ["--round", str(2 * options.trial_cap // options.population)] if options.trial_cap else []
    )
    if options.wall_seconds:
        more += ["--budget", f"{math.ceil(options.wall_seconds / 30)}m"]
    elif options.trainings:
        more += ["--budget", f"{2 * options.trainings:g}"]
    command = formatting.command(["autoft", "resume", shown, *more])
    return f"The score was still improving when the budget ended. Give it more: {command}"
