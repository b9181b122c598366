import sys

import pytest

from autoft.core.history import History
from autoft.core.job import Quiet
from autoft.core.space import Space
from autoft.core.trial import Report, Trial
from autoft.search import hangs

# The real command, with less patience.
IMPATIENT = """
import sys
from autoft.backends.local import activity
from autoft.cli.main import main
from autoft.search import hangs
activity.CHECK_SECONDS, hangs.LEAST_SECONDS, hangs.FACTOR = 0.2, 2.0, 1.0
sys.exit(main())
"""


def trial(times, **fields):
    return Trial(0, [], {}, curve=[Report(0.5, 1, seconds) for seconds in times], **fields)


@pytest.mark.parametrize(
    ("others", "own", "preparing", "patience"),
    [
        ([2, 4], [2], False, 120),
        ([60, 120], [], False, 600),
        ([2, 4], [100], False, 1000),  # a slower configuration
        ([2, 4], [], True, 1800),
        ([7200], [], False, 10800),
    ],
)
def test_patience(others, own, preparing, patience):
    history = History(Space.of([]))
    assert not hangs.reason(history, trial(own), Quiet("", 1e9, preparing))
    history.results.append(trial(others, state="finished", seconds=others[-1]))
    assert not hangs.reason(history, trial(own), Quiet("", patience - 1, preparing))
    assert hangs.reason(history, trial(own), Quiet("", patience, preparing))


def test_a_hung_trial_is_ended_and_the_budget_goes_to_the_others(project):
    project.script("""
        time.sleep(1000 if trial == 1 else 0.7)  # or the hung trial's launch would cost several
        save(); print(x)
    """)
    project.run("--budget=4", prefix=[sys.executable, "-c", IMPATIENT])
    rows = project.rows()
    assert rows[1]["state"] == "failed" and rows[1]["reason"].startswith("hung: no output")
    assert rows[2]["state"] == "finished"


def test_no_trial_starts_that_the_jobs_time_limit_would_cut_off(project):
    project.script()
    no_time_for_two = f"""
from autoft.processes import slurm
from autoft.search import budget
slurm.seconds_left = lambda: 1000
budget.shortest_seconds = lambda history: 2000 * len(history.results)
{IMPATIENT}"""
    done = project.run("--budget=3", prefix=[sys.executable, "-c", no_time_for_two], status=130)
    assert "The Slurm job leaves 15m" in done.stdout and len(project.launches()) == 1
    project.autoft("resume", "out")
    assert len(project.rows()) == 3
