"""Real processes on a simulated card, where each one that trains has a file."""

import sys

import pytest
from support import wait_until

from autoft.backends.local import gpus, meter
from autoft.core.options import Options
from autoft.processes import environment

AUTOFT_ON_A_CARD = """
    import os, pathlib, runpy, pynvml
    from types import SimpleNamespace as Answer
    from autoft.backends.local import driver, meter
    from autoft.processes import environment

    def users():
        return list(pathlib.Path(os.environ["TEST_SIGNALS"]).glob("on-card-*"))

    for name, function in {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "DeviceGetCount": lambda: 1,
        "DeviceGetHandleByIndex": lambda index: 0,
        "DeviceGetHandleByUUID": {"GPU-aa": 0}.__getitem__,
        "DeviceGetUUID": lambda card: "GPU-aa",
        "DeviceGetMaxMigDeviceCount": lambda card: 0,
        "DeviceGetComputeMode": lambda card: pynvml.NVML_COMPUTEMODE_DEFAULT,
        "DeviceGetComputeRunningProcesses": lambda card: [Answer(pid=u.name) for u in users()],
        "DeviceGetMemoryInfo": lambda card: Answer(used=len(users()) << 31, total=80 << 30),
    }.items():
        setattr(pynvml, f"nvml{name}", function)
    environment.cores, driver.start_and_check = lambda: set(range(6)), lambda gpu: None
    meter.SECONDS, meter.free_host_memory = 0.02, lambda: 1 << 40
    runpy.run_module("autoft", run_name="__main__")
"""
TRAINING = """
    import atexit
    from autoft.runtime import training
    touch(f"on-card-{{trial}}")
    atexit.register((signals / f"on-card-{{trial}}").unlink)
    print("val_acc", x)
    while not touched("go"):
        count = len(list(signals.glob("on-card-*")))
        {step}
        training.step()
    print("val_acc", x)
"""


def start(project, step, trials):
    project.script(TRAINING.format(step=step))
    card = project.write("../card.py", AUTOFT_ON_A_CARD)
    options = "--metric=val_acc", "--tuning_strategy=random", "--evaluator=fulltrail"
    return project.start_run(*options, f"--n_trials={trials}", prefix=[sys.executable, card])


@pytest.mark.parametrize(
    ("step", "then"),
    [
        ("time.sleep(0.02 / count ** 2)", "3 trials at a time: 2 made"),
        ("time.sleep(0.002 * count ** 3)", "1 trial at a time: 2 made 0."),
    ],
    ids=["faster", "slower"],
)
def test_the_steps_decide_whether_a_second_trial_stays(project, step, then):
    search = start(project, step, trials=3)
    wait_until(lambda: len(project.events("shared")) > 1)
    project.touch("go")
    shown = search.communicate()[0]
    assert "GPU 0 now runs 2 trials at a time: one needs up to 2.0 of 80 GiB" in shown
    assert f"GPU 0 now runs {then}" in shown
    assert [row["state"] for row in project.rows()] == ["finished"] * 3
    assert {launch["gpu"] for launch in project.launches()} == {"0"}


def test_out_of_memory_beside_another_runs_again_alone(project):
    step = "time.sleep(0.002); assert not (trial and count > 1), 'CUDA out of memory'"
    search = start(project, step, trials=2)
    wait_until(lambda: len(project.events("shared")) > 1)
    project.touch("go")
    shown = search.communicate()[0]
    assert "trial 1 failed beside another (out of memory), and will run again alone" in shown
    assert "GPU 0 now runs 1 trial at a time: trial 1 works only with more room" in shown
    assert [event["state"] for event in project.events("ended")] == ["finished"] * 2
    first, _, again = project.events("started")
    assert again["at"] > first["at"] + project.events("ended")[0]["seconds"]


@pytest.mark.parametrize(
    ("cards", "cores", "given", "extra"),
    [
        (["GPU-aa", "GPU-bb"], 64, {}, ["GPU-aa", "GPU-bb"] * 3),
        (["GPU-aa", "GPU-bb"], 8, {}, ["GPU-aa", "GPU-bb"]),
        (["GPU-aa", "GPU-bb"], 7, {}, []),
        (["GPU-aa", {"uuid": "GPU-bb", "pids": [1]}], 8, {"gpu": ["0", "1"]}, ["GPU-aa"]),
        (["GPU-aa", "GPU-bb"], 64, {"gpus_per_trial": 2}, []),
        (["GPU-aa"], 64, {"trials_per_gpu": 1}, []),
        (["GPU-aa"], 64, {"tuning_strategy": "pshe2"}, []),
        (["GPU-aa"], 64, {"evaluator": "populationbased"}, []),
        ([{"uuid": "GPU-aa", "instances": ["MIG-ee"]}], 64, {"gpu": ["MIG-ee"]}, []),
        (None, 64, {"gpu": ["GPU-aa"]}, []),
        (None, 64, {}, []),
    ],
)
def test_the_cards_that_may_be_shared(driver, monkeypatch, cards, cores, given, extra):
    driver(cards)
    monkeypatch.setattr(environment, "cores", lambda: set(range(cores)))
    options = Options(**given)
    machines = [gpus.survey(options.gpu)]
    slots = gpus.make_slots(machines, options)
    assert [slot.card for slot in gpus.extra_slots(machines, slots, options)] == extra
    assert not gpus.extra_slots(machines * 2, slots, options)


def test_a_batch_jobs_memory_limit_counts(tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "own").write_text("0::/job/step\n")
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text("1000\n")
    (tmp_path / "job/memory.stat").write_text("anon 300\nfile 600\nshmem 100\n")
    monkeypatch.setattr(meter, "_GROUPS", tmp_path)
    monkeypatch.setattr(meter, "_OWN_GROUP", tmp_path / "own")
    assert meter.free_host_memory() == 600
