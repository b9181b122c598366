"""The real scheduler, on a simulated clock and cards whose trainings slow each other down."""

from dataclasses import asdict, dataclass, field, replace
from types import SimpleNamespace

import pytest

from autoft.core import events
from autoft.core.job import Exited, Load, Read, Reading
from autoft.core.options import Options
from autoft.core.record import Record
from autoft.core.trial import Slot
from autoft.core.vocabulary import may_be_a_time, names_a_time
from autoft.policies import policies_for
from autoft.reporting.account import spending
from autoft.search.scheduler import Scheduler
from autoft.search.tuner import Tuner
from autoft.storage.paramfile import read_params

LINE = {"param_list": [dict(name="x", type="float", init_value=0.1, greater_than=0, lower_than=1)]}
TICK, START_UP, WORK, EPOCHS, GIB = 0.5, 2.0, 40.0, 4, 1 << 30


@dataclass
class Cards:
    """A backend. Each job starts up, and then has WORK seconds of training to do."""

    capacity: float = 4.0  # how many trainings a card can do at full speed
    rate: object = lambda job: 50  # steps a second, alone
    memory: object = lambda job: 2  # of 80 GiB
    failure: object = lambda run, count: ""
    strangers: object = lambda now: 0
    host_free: int = 100
    clock: float = 0.0
    runs: dict = field(default_factory=dict)
    done: list = field(default_factory=list)

    def now(self):
        return self.clock

    def start(self, job, slot_id):
        assert slot_id not in self.runs
        run = SimpleNamespace(job=job, began=self.clock, work=0.0, most=1, stopped=False)
        self.runs[slot_id] = run

    def stop(self, slot_id, at_once=True):
        self.runs[slot_id].stopped = True

    def wait(self, timeout):
        if timeout == 0:
            return []
        self.clock += TICK
        return [m for card in range(self.gpus) for m in self._tick(card)]

    def _tick(self, card):
        runs = {n: run for n, run in self.runs.items() if n % self.gpus == card}
        training = [n for n, run in runs.items() if self.clock - run.began > START_UP]
        for slot_id, run in runs.items():
            job, before, seconds = run.job, run.work, self.clock - run.began
            run.most = max(run.most, len(runs))
            if slot_id in training:
                run.work += TICK * min(1, self.capacity / len(training))
            if (epoch := int(run.work * EPOCHS / WORK)) > int(before * EPOCHS / WORK):
                yield Read(job.folder, Reading(job.params["x"], epoch, EPOCHS), seconds)
            reason = self.failure(run, len(runs))
            if reason or run.stopped or run.work >= WORK:
                score = None if reason or run.stopped else job.params["x"]
                self.done.append(self.runs.pop(slot_id))
                metrics = {"latency_ms": 1.0}
                yield Exited(
                    job.folder, seconds, score, stopped=run.stopped, reason=reason, metrics=metrics
                )
        if left := [run for n, run in runs.items() if n in self.runs]:
            steps = {run.job.folder: int(run.work * self.rate(run.job)) for run in left}
            used = sum(self.memory(run.job) for run in left) * GIB
            processes = len(left) + self.strangers(self.clock)
            yield Load(card, self.clock, steps, used, 80 * GIB, processes, 4, self.host_free)

    def search(self, gpus=1, args=(), **given):
        plain = {"tuning_strategy": "random", "evaluator": "fulltrail", "budget": "12"}
        options, self.gpus = replace(Options(seed=0, mode="max"), **plain | given), gpus
        slots = [Slot(0, "", str(n), str(n), extra) for extra in range(4) for n in range(gpus)]
        space = [asdict(param) for param in read_params(LINE).space.params]
        recipe, request = {"cwd": "", "program": []}, {"args": args}
        self.record = Record(
            events.Opened(events.FORMAT, "", "", space, recipe, request),
            events.Session("", 0.0, asdict(options), list(map(asdict, slots)), 0, ""),
        )
        self.said = []

        def emit(event):
            self.record.apply(event)
            self.said += [event] if isinstance(event, events.Shared) else []

        tuner = Tuner(self.record.history, lambda: policies_for(options), 0, emit)
        assert Scheduler(self.record, tuner, self, emit).run() == events.BUDGET_SPENT
        self.trials = self.record.history.trials
        self.limits = [event.trials for event in self.said]
        self.states = {trial.state for trial in self.trials}
        return self


@pytest.mark.parametrize(
    ("capacity", "limits"), [(1, [2, 1]), (1.15, [2, 1]), (1.3, [2, 3, 2]), (4, [2, 3, 4])]
)
def test_a_trial_stays_only_for_a_fifth_more_steps_and_shared_time_is_no_cost(capacity, limits):
    cards = Cards(capacity).search()
    assert cards.limits == limits
    assert [trial.seconds for trial in cards.trials] == pytest.approx([42] * 12, rel=0.06)
    assert cards.record.elapsed == spending.time_used(cards.record) == cards.clock
    assert cards.clock < 12 * 42 / min(capacity, 2) * 1.15


@pytest.mark.parametrize(
    ("capacity", "rate", "limits"), [(1, 1000, [2, 1]), (4, 10, [2, 3, 4])], ids=["fast", "slow"]
)
def test_a_setting_with_other_steps_is_not_taken_for_a_gain_or_a_loss(capacity, rate, limits):
    cards = Cards(capacity, rate=lambda job: rate if job.trial else 100).search()
    assert cards.limits == limits


@pytest.mark.parametrize(
    ("cards", "given"),
    [
        ({"memory": lambda job: 33}, {}),
        ({"rate": lambda job: 0}, {}),
        ({"strangers": lambda now: 1}, {}),
        ({"host_free": 7}, {}),
        ({}, {"metric": "samples_per_second"}),
        ({}, {"metric": "goodput"}),
        ({}, {"constraint": ["latency_ms<=5"]}),
        ({}, {"more_metrics": ["latency_ms"], "more_modes": ["min"]}),
        ({}, {"args": ["--max_time", "60"]}),
        ({}, {"timeout": 80.0}),
    ],
)
def test_one_trial_at_a_time(cards, given):
    cards = Cards(**cards).search(budget="3", **given)
    assert not cards.said and [run.most for run in cards.done] == [1, 1, 1]


def test_memory_sets_the_number_and_a_larger_setting_lowers_it():
    assert Cards(memory=lambda job: 20).search().limits == [2, 3]
    assert Cards(memory=lambda job: 20 if job.trial < 6 else 30).search().limits == [2, 3, 2]


def test_another_program_ends_the_sharing():
    cards = Cards(strangers=lambda now: now > 60).search()
    assert (cards.limits[-1], cards.said[-1].reason) == (1, "another program uses it")
    assert all(run.most == 1 for run in cards.done if run.began > 62)


@pytest.mark.parametrize("given", [{}, {"repeat": ["fold=0,1"], "budget": "24"}, {"gpus": 2}])
@pytest.mark.parametrize("reason", ["out of memory", "timeout after 9 s", "signal SIGKILL"])
def test_a_failure_beside_another_runs_again_alone_and_leaves_no_trace(reason, given):
    def failure(run, count):
        return reason if run.job.trial == 5 and run.work > 15 and count > 1 else ""

    cards = Cards(failure=failure).search(**given)
    assert (len(cards.trials), cards.states) == (12, {"finished"})
    assert len(cards.trials[5].curve) == len(cards.trials[0].curve)
    assert [run.most for run in cards.done if run.job.trial == 5][-1] == 1
    assert any("will run again alone" in event.reason for event in cards.said)


def test_a_setting_that_fails_alone_too_is_a_failure_and_the_sharing_goes_on():
    cards = Cards(failure=lambda run, count: "out of memory" * (run.job.trial == 5)).search()
    assert [trial.id for trial in cards.trials if trial.state == "failed"] == [5]
    assert [run.most for run in cards.done if run.job.trial == 5] == [4, 1]
    assert cards.limits == [2, 3, 4, None]


def test_a_script_that_cannot_run_twice_loses_no_trial():
    cards = Cards(failure=lambda run, count: "exit status 1" * (count > 1 and not run.work))
    assert (cards.search().limits, cards.states) == ([2, None, 1], {"finished"})


@pytest.mark.parametrize("seconds", [70, 100, 130, 250, 400])
def test_no_trial_misses_the_deadline_for_a_neighbour(seconds):
    cards = Cards(1.3).search(budget=f"{seconds}s")
    assert cards.states == {"finished"} and len(cards.trials) >= seconds * 0.96 // 42


def test_the_test_command_has_the_card_to_itself():
    cards = Cards().search(test="true")
    assert [run.most for run in cards.done if run.job.command == "test"] == [1, 1]


def test_names_of_times():
    times = "latency_ms eval_runtime trainTime fps tokens/s it_per_s step_s p99 elapsed --max_time"
    assert all(map(names_a_time, times.split()))
    others = "val_acc loss rmse --eps --max_steps --per_device_train_batch_size sentiment --timeout"
    assert not any(map(names_a_time, others.split()))
    metrics = "val_acc eval_loss val_score peak_memory_mb cost delay loss_per_second"
    assert list(filter(may_be_a_time, metrics.split())) == ["cost", "delay", "loss_per_second"]
