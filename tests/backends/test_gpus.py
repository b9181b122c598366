import pytest

from autoft.backends.local import gpus
from autoft.core.errors import InputError
from autoft.core.options import Options
from autoft.core.trial import Slot
from autoft.processes import environment

CARDS = ["GPU-aa", "GPU-bb", "GPU-cc", "GPU-dd"]


@pytest.fixture
def survey(monkeypatch):
    def look(inherited, wanted=None, cards=CARDS):
        monkeypatch.setattr(gpus, "_cards", lambda: cards)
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
        ("GPU-dd,MIG-x", ["1", "0"], CARDS, ["MIG-x", "GPU-dd"]),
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
    ("inherited", "wanted"), [(None, "4"), ("2,3", "2"), ("", "0"), ("0", "GPU-bb")]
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
    monkeypatch.setattr(environment, "_cores", lambda: 16)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    assert environment.for_slot(Slot(), 4)["OMP_NUM_THREADS"] == "4"
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert environment.for_slot(Slot(), 4)["OMP_NUM_THREADS"] == "7"


@pytest.mark.gpu
def test_a_real_gpu_is_found_and_used(project):
    if not (found := gpus.survey(None)).driver:
        pytest.skip("needs an NVIDIA GPU")
    project.script(
        "import torch; save(f'GPU-{torch.cuda.get_device_properties(0).uuid}'); print(x)"
    )
    project.run("--budget", 1)
    assert (project.out / "best_model/weights").read_text() == found.gpus[0].identity
    assert "no such GPU" in project.autoft("run", "train.py", "--gpu", 99, status=2).stderr


def test_a_host_without_gpus_does_not_train_beside_those_with_them(survey):
    machines = [gpus.Machine("login", [], False), survey("0")]
    slots = gpus.make_slots(machines, Options())
    assert [slot.rank for slot in slots] == [1]
    assert "No trial runs on login" in gpus.slot_notes(machines, slots, Options())[0]
