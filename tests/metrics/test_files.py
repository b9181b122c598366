"""Scores in the files of a trial's folder."""

import json
import time
from pathlib import Path

import pytest
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from autoft.metrics import ScoreReader

OUTPUTS = Path(__file__).parent / "outputs"
METRICS = "model/lightning_logs/version_0/metrics.csv"


def recorded(name):
    return (OUTPUTS / name).read_bytes()


def polled(reader, count):
    readings, deadline = [], time.monotonic() + 30
    while len(readings) < count and time.monotonic() < deadline:
        readings += reader.poll()
        time.sleep(0.02)
    return [(reading.score, reading.progress) for reading in readings]


@pytest.mark.parametrize("output", ["lightning_rich.stdout", "lightning_tqdm.stdout"])
def test_lightning_is_scored_by_its_csv_and_not_its_bar(read, output):
    seen = read(recorded(output), "val_acc", files={METRICS: recorded("lightning_metrics.csv")})
    assert seen.scores == [0.6907216310501099, 0.8350515365600586, 0.8659793734550476]
    assert (seen.progress, seen.score) == ([1, 2, 3], 0.8659793734550476)
    assert METRICS in seen.source


@pytest.mark.parametrize(("rule", "score"), [(None, 40 / 97), ("best", 59 / 97)])
def test_the_trainer_state_gives_the_digits_that_the_output_lacks(read, rule, score):
    files = {"model/trainer_state.json": recorded("hf_trainer_state.json")}
    seen = read(recorded("hf_trainer.merged"), "eval_accuracy", rule=rule, files=files)
    assert (seen.progress, seen.score) == ([1, 2, 3, 4], score)


def test_the_trainer_state_alone_tells_progress_and_total(read):
    files = {"model/checkpoint-96/trainer_state.json": recorded("hf_trainer_state.json")}
    seen = read("", "eval_accuracy", files=files | {"model/checkpoint-99/trainer_state.json": "{"})
    assert (seen.progress, seen.totals, seen.score) == ([1, 2, 3, 4], [4] * 4, 40 / 97)


@pytest.mark.parametrize(
    ("saved", "rule", "epoch"),
    [
        ("second", None, 2),
        ("fourth", None, 4),
        (None, None, 2),
        (None, "last", 4),
    ],
)
def test_the_score_is_that_of_the_checkpoint_which_the_trainer_handed_over(
    read, saved, rule, epoch
):
    state = json.loads(recorded("hf_trainer_state.json"))
    state["best_model_checkpoint"] = "/elsewhere/checkpoint-48"  # not the best by eval_loss
    files = {
        "model/checkpoint-48/model.safetensors": "second",
        "model/checkpoint-96/trainer_state.json": json.dumps(state),
    }
    if saved is not None:
        files["model/model.safetensors"] = saved
    seen = read(recorded("hf_trainer.stdout"), "eval_loss", mode="min", rule=rule, files=files)
    assert seen.score == state["log_history"][2 * epoch - 1]["eval_loss"]


def test_a_closing_evaluation_is_the_score_but_no_further_reading(read):
    output = "".join(
        f"{{'eval_f1': '{f1}', 'eval_runtime': '1', 'epoch': '{epoch}'}}\n"
        for epoch, f1 in ((1, 0.8123), (2, 0.7))
    )
    output += "***** eval metrics *****\n  epoch   =   2.0\n  eval_f1   =   0.8123\n"
    files = {"model/eval_results.json": '{\n  "epoch": 2.0,\n  "eval_f1": 0.812345\n}'}
    seen = read(output, "eval_f1", files=files)
    assert (seen.scores, seen.score) == ([0.8123, 0.7], 0.812345)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a/summary.csv", "epoch,train_acc,acc\r\n0,1,0.25\r\n0,1,\r\nepoch,x,acc\r\n1,1,0.5"),
        ("results.csv", '\ufeff   Epoch,   acc\n   1,   0.25\n\n   2,"tensor(0.5, dtype=x)"\n'),
        ("log.tsv", "epoch\tacc\n1\t0.25\n2\t0.5\n"),
        ("metrics.jsonl", '{"acc": 0.25, "epoch": 0}\n{"loss": 1}\n{"acc": 0.5, "epoch": 1}\n'),
        ("log.txt", '{"acc": 0.25, "epoch": 0}\n{"acc": 0.5, "epoch": 1}\n'),
        ("history.json", '[{"acc": 0.25, "epoch": 1}, {"acc": 0.5, "epoch": 2}]'),
        ("main.log", "[INFO] epoch 1 acc 0.25\n[INFO] epoch 2 acc 0.5\n"),
    ],
)
def test_kinds_of_file(read, name, content):
    seen = read("", "acc", files={f"model/{name}": content})
    assert (seen.scores, seen.progress, seen.score) == ([0.25, 0.5], [1, 2], 0.5)


def test_links_settings_and_the_trials_own_log_are_not_read(read, tmp_path, tmp_path_factory):
    users = tmp_path_factory.mktemp("users")
    (users / "old.csv").write_text("epoch,acc\n1,0.9\n")
    (tmp_path / "folder").symlink_to(users)
    (tmp_path / "old.csv").symlink_to(users / "old.csv")
    files = {"log.txt": "acc 0.9\n", "model/config.json": '{"acc": 0.9}'}
    assert read("", "acc", files=files).score is None


def test_a_table_of_samples_does_not_outrank_the_output(read):
    assert read("loss 0.5\n", "loss", files={"model/each.csv": "id,loss\n1,3\n2,4\n"}).score == 0.5


def test_a_growing_csv_whose_header_is_rewritten(tmp_path):
    file, reader = tmp_path / METRICS, ScoreReader(tmp_path, "val_acc", "max", None)
    file.parent.mkdir(parents=True)
    file.write_text("epoch,step,val_acc\n1,3,0.25\n3,7,0.")
    assert polled(reader, 1) == [(0.25, 2)]
    with file.open("a") as growing:
        growing.write("25\n")
    assert polled(reader, 1) == [(0.25, 4)]
    file.write_text("")
    assert reader.poll() == []
    file.write_text("epoch,loss,step,val_acc\n1,,3,0.25\n3,,7,0.25\n4,9,9,\n5,,11,0.75\n")
    assert polled(reader, 1) == [(0.75, 6)]
    end = reader.finish()
    assert (end.readings, end.score) == ([], 0.75)


def test_a_file_takes_its_total_from_the_output(read):
    assert read("Epoch 1/5\n", "acc", files={"log.csv": "epoch,acc\n0,0.5\n"}).totals == [5]


def test_keras_is_read_at_once_from_its_bar_and_in_full_from_its_csv(read):
    files = {"log.csv": "epoch,val_loss\n0,0.37131\n1,0.27352\n2,0.22203\n"}
    seen = read(recorded("keras_verbose1.stdout"), "val_loss", mode="min", files=files)
    assert ([r.score for r in seen.live], seen.score) == ([0.3713, 0.2735, 0.222], 0.22203)


def test_the_output_serves_though_a_file_in_other_units_came_first(tmp_path):
    reader = ScoreReader(tmp_path, "acc", "max", None)
    (tmp_path / "log.csv").write_text("step,acc\n500,0.25\n")
    readings = reader.poll() + reader.feed("stdout", b"epoch 1 acc 25%\n") + reader.poll()
    assert [(reading.score, reading.progress) for reading in readings] == [(25, 1)]
    assert reader.finish().score == 25


def write_events(file, events):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("ab") as stream:
        for step, tag, value in events:
            event = Event(step=step, wall_time=1.0)
            event.summary.value.add(tag=tag, **value)
            RecordWriter(stream).write(event.SerializeToString())


@pytest.mark.parametrize(
    "scalar",
    [
        lambda x: {"simple_value": x},
        lambda x: {"tensor": make_tensor_proto(x, "float32")},
        lambda x: {"tensor": make_tensor_proto(x, "float64")},
    ],
)
def test_tensorboard_events_as_they_arrive(tmp_path, scalar):
    file = tmp_path / "model/version_0/events.out.tfevents.1.host"
    image = {"image": {"encoded_image_string": b"x" * 700_000}}
    write_events(tmp_path / "all", [(0, "sample", image)])
    for epoch, score in enumerate([0.25, 0.0, 0.75]):
        step = 300 * epoch + 299
        events = [(step, "val_acc", scalar(score)), (step, "epoch", scalar(float(epoch)))]
        write_events(tmp_path / "all", events)
    data, reader = (tmp_path / "all").read_bytes(), ScoreReader(tmp_path, "val_acc", "max", None)
    file.parent.mkdir(parents=True)
    file.write_bytes(data[:-60])
    assert polled(reader, 2) == [(0.25, 1), (0.0, 2)]
    file.write_bytes(data)
    assert polled(reader, 1) == [(0.75, 3)]
    assert reader.finish().score == 0.75


def test_tensorboard_runs_named_train_and_validation(read, tmp_path):
    for run, score in (("train", 0.75), ("validation", 0.5)):
        events = [(step, "epoch_acc", {"simple_value": score}) for step in (0, 1)]
        write_events(tmp_path / run / "events.out.tfevents.1", events)
    seen = read("", "epoch_acc", files={"junk/events.out.tfevents.2": bytes(range(256)) * 9})
    assert (seen.scores, seen.progress) == ([0.5, 0.5], [1, 2])
