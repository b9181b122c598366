import json
import os

import pynvml
import pytest

from autoft.backends.local import gpus
from autoft.core.errors import InputError
from autoft.core.options import Options
from autoft.core.trial import Slot
from autoft.processes import environment

CARDS = ["GPU-aa", "GPU-bb", "GPU-cc", {"uuid": "GPU-dd", "instances": ["MIG-ee"]}]


@pytest.fixture
def survey(driver, monkeypatch):
    def look(inherited, wanted=None, cards=CARDS):
        driver(cards)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if inherited is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", inherited)
        return gpus.survey(wanted)

    return look


@pytest.mark.parametrize(
    ("inherited", "wanted", "cards", "entries"),
    [
        (None, None, CARDS, ["0", "1", "2", "3"]),
        (None, ["2", "GPU-b"], CARDS, ["2", "GPU-b"]),
        ("3,1", None, CARDS, ["3", "1"]),
        ("3,1", ["1"], CARDS, ["1"]),
        ("GPU-dd,MIG-ee", ["1", "0"], CARDS, ["MIG-ee", "GPU-dd"]),
        ("0,9,1", None, CARDS, ["0"]),
        ("", None, CARDS, []),
        ("-1", None, CARDS, []),
        ("NoDevFiles", None, None, []),
        (None, None, None, []),
        (None, ["5", "7"], None, ["5", "7"]),
        ("4,6", ["1"], None, ["6"]),
    ],
)
def test_which_gpus_are_used(survey, inherited, wanted, cards, entries):
    assert [gpu.entry for gpu in survey(inherited, wanted, cards).gpus] == entries


@pytest.mark.parametrize(
    ("inherited", "wanted"),
    [(None, "4"), ("2,3", "2"), ("", "0"), ("0", "GPU-bb"), (None, "MIG-ff"), (None, "MIG-nope")],
)
def test_an_id_that_does_not_exist(survey, inherited, wanted):
    with pytest.raises(InputError, match="no such GPU"):
        survey(inherited, [wanted])


def test_wide_and_small_trials(survey):
    slots = gpus.make_slots([survey(None)], Options(gpus_per_trial=2, trials_per_gpu=2))
    assert [slot.visible for slot in slots] == ["0,1", "2,3", "0,1", "2,3"]
    with pytest.raises(InputError, match="only 4"):
        gpus.make_slots([survey(None)], Options(gpus_per_trial=5))


def test_ranks_of_one_host_never_book_a_gpu_twice(survey):
    machines = [survey("0,1,2"), survey("GPU-cc,GPU-aa"), survey("0")]
    machines.append(gpus.Machine("other", machines[2].gpus, True))
    slots = gpus.make_slots(machines, Options())
    assert [(s.rank, s.visible) for s in slots] == [(0, "0"), (1, "GPU-cc"), (3, "0"), (0, "1")]


def test_threads_are_shared_unless_the_user_set_them(monkeypatch):
    monkeypatch.setattr(environment, "cores", lambda: set(range(16)))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    assert environment.for_slot(Slot(), 4)["OMP_NUM_THREADS"] == "4"
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert environment.for_slot(Slot(), 4)["OMP_NUM_THREADS"] == "7"


def test_a_host_without_gpus_does_not_train_beside_those_with_them(survey):
    machines = [gpus.Machine("login", [], False), survey("0")]
    slots = gpus.make_slots(machines, Options())
    assert [slot.rank for slot in slots] == [1]
    assert "No trial runs on login" in gpus.slot_notes(machines, slots, Options())[0]


def plan(machine, processes=1, **options):
    options = Options(**options)
    slots = gpus.make_slots([machine], options, processes)
    notes = gpus.slot_notes([machine], slots, options, processes)
    return [slot.visible for slot in slots], " ".join(notes)


def test_gpus_with_another_program_are_left_out_unless_named_or_needed(survey):
    cards = [
        {"uuid": "GPU-aa", "pids": [1]},
        {"uuid": "GPU-bb", "used": 2},  # a desktop
        {"uuid": "GPU-cc", "used": 20},  # a job in another container
        {"uuid": "GPU-dd", "used": 20, "pids": [os.getpid()]},
    ]
    used, notes = plan(survey(None, cards=cards))
    assert used == ["1", "3"] and "another program runs there: GPU 0, GPU 2." in notes
    used, notes = plan(survey(None, ["0", "1"], cards), gpu=["0", "1"])
    assert used == ["0", "1"] and notes.startswith("Another program runs on GPU 0.")
    used, notes = plan(survey("0,2", cards=cards))
    assert used == ["0", "2"] and "Another program runs on GPU 0, GPU 1." in notes


@pytest.mark.parametrize("call", ["Init", "DeviceGetCount"])
def test_a_driver_that_does_not_work_is_named(driver, call):
    driver(CARDS, **{call: pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH})
    used, notes = plan(gpus.survey(None))
    assert used == [None] and "version mismatch" in notes
    assert plan(gpus.survey(["1"]))[0] == ["1"]


def test_a_launchers_processes_each_get_a_gpu(survey):
    used, notes = plan(survey(None), processes=2)
    assert used == ["0,1", "2,3"] and "Each trial gets 2 GPUs" in notes
    used, notes = plan(survey("3"), processes=2)
    assert used == ["3"] and "must share 1 GPU" in notes
    assert plan(survey(""), processes=2) == ([None], "")


@pytest.mark.parametrize(
    ("inherited", "expected"),
    [
        ({"HIP": "2,3", "CUDA": "0"}, ["2", "3"]),
        ({"ROCR": "4,GPU-ab"}, ["0", "1"]),
        ({"ROCR": "4,5,6", "HIP": "2"}, ["2"]),
    ],
)
def test_rocms_variables(driver, monkeypatch, inherited, expected):
    driver(None)
    for name, value in inherited.items():
        monkeypatch.setenv(f"{name}_VISIBLE_DEVICES", value)
    trials = [environment.for_slot(s, 1) for s in gpus.make_slots([gpus.survey(None)], Options())]
    assert [env["HIP_VISIBLE_DEVICES"] for env in trials] == expected
    assert [env["CUDA_VISIBLE_DEVICES"] for env in trials] == expected
    assert all(env.get("ROCR_VISIBLE_DEVICES") == inherited.get("ROCR") for env in trials)


def test_a_script_cannot_move_its_trial_to_another_gpu(project):
    project.script("""
        NAME = "CUDA_VISIBLE_DEVICES"
        def in_child(env):
            show = [sys.executable, "-c", f"import os; print(os.environ['{NAME}'], end='')"]
            return subprocess.check_output(show, env=env, text=True)
        seen = [in_child({**os.environ, NAME: "0,1"})]  # as a shell script or accelerate does
        for value in ("0", "1", "3", "7", "0,1,4,5", ""):
            os.environ[NAME] = value
            seen.append(subprocess.getoutput(f"echo ${NAME}"))
        os.environ.update({"LOCAL_RANK": "1", NAME: "1"})
        seen.append(os.environ.pop(NAME))
        save(json.dumps([*seen, in_child(os.environ)])); print(x)
    """)
    project.run("--budget=1", "--gpus_per_trial=2", env={"CUDA_VISIBLE_DEVICES": "1,3"})
    seen = json.loads((project.out / "best_model/weights").read_text())
    assert seen == ["1,3", "1", "1", "3", "1", "1,3", "", "3", "1,3"]
