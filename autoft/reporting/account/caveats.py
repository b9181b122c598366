"""What to know about a result before relying on it."""

from collections.abc import Iterator

from autoft.core.record import Record
from autoft.reporting.account import failures
from autoft.reporting.account.observations import summary_notes


def caveats(record: Record) -> Iterator[str]:
    history, best = record.history, record.history.best
    if best is None:
        return
    yield from summary_notes(record)
    if best.parent is not None:
        chain = history.chain(best)
        yield (
            f"The winner is a chain of {len(chain)} settings (trials "
            f"{' > '.join(str(link.id) for link in chain)}): each trial continued the model of "
            "the one before it. The best values are those of the last trial. The parent column "
            "of trials.csv leads to the others."
        )
    continued = [trial for trial in history.results if trial.parent is not None]
    if continued and all(trial.state == "failed" for trial in continued):
        first = continued[0]
        error = failures.error(record, first)
        yield f"Every trial that continued a model failed. Trial {first.id}: {error}"
    if not best.saved:
        yield (
            "The winner saved no model, so there is no best_model/. If the script does save one, "
            "tell autoft where with --checkpoint_flag or --saves."
        )
    once = all(len(trial.curve) <= 1 for trial in history.results)
    once &= not record.options.eval
    if record.options.evaluator == "earlystop" and once and len(history.results) > 1:
        how = "Print it" if record.metric else "Print a score, name it with --metric, and do so"
        yield (
            f"The script gave its score only once, so every trial ran to its end. {how} after "
            "each validation: poor trials then stop early, and the same budget tries more settings."
        )
