import csv

import pytest
import yaml
from reporting.searches import BATCH, LR, Scripted

from autoft.core import events
from autoft.core.space import Param
from autoft.reporting.files.summary import write_summary


def written(search, folder):
    write_summary(search.record, folder, "out")
    with (folder / "trials.csv").open(newline="", encoding="utf-8") as file:
        return (folder / "log_file.txt").read_text("utf-8"), list(csv.DictReader(file))


def test_log_file_has_paddlehubs_form(tmp_path):
    search = Scripted((LR, BATCH))
    search.finish(0.89, {"lr": 0.001})
    slow = search.start({"lr": 0.1 + 0.2, "batch_size": 16})
    search.stop([0.5], {"lr": 1e-05})
    search.fail(params={"lr": 0.01})
    search.start({"lr": 0.02})
    search.end(slow, "finished", 0.9340000000000002, saved=True, model="trials/0001/model")
    search.emit(events.Discarded(0))
    assert written(search, tmp_path)[0] == (
        "The final best hyperparameters:\n"
        "lr\t:\t0.30000000000000004\n"
        "batch_size\t:\t16\n"
        "The final best eval score is 0.9340000000000002.\n"
        "The final best model parameters are saved as ./best_model .\n"
        "lr\tbatch_size\tsaved_params_dir\tscore\tstate\n"
        "0.001\t32\t-\t0.89\tfinished\n"
        "0.30000000000000004\t16\tout/trials/0001/model\t0.9340000000000002\tfinished\n"
        "1e-05\t32\t-\t-\tstopped\n"
        "0.01\t32\t-\t-\tfailed\n"
    )


def test_log_file_names_ranks_under_mpi(tmp_path):
    search = Scripted((LR,), ranks=2)
    search.finish(0.5)
    search.finish(0.6, {"lr": 0.01})
    assert written(search, tmp_path)[0].splitlines()[3:] == [
        "The final best model parameters are saved as ./best_model on rank 0 .",
        "lr\tsaved_params_dir\trank\tscore\tstate",
        "0.0001\tout/trials/0000/model\t0\t0.5\tfinished",
        "0.01\tout/trials/0001/model\t1\t0.6\tfinished",
    ]


def test_trials_csv(tmp_path):
    search = Scripted(popsize=2)
    search.finish(-0.25, curve=[-1, -0.25])
    search.stop([0.9], {"optimizer": "sgd"})
    search.finish(-0.5, parent=0)
    written(search, tmp_path)
    assert (tmp_path / "trials.csv").read_text().splitlines() == [
        "trial,state,score,lr,batch_size,dropout,optimizer,momentum,"
        "round,reports,seconds,gpu,rank,parent,reason,saved_params_dir",
        "0,finished,-0.25,0.0001,32,0.1,adamw,,0,2,20.0,0,0,,,out/trials/0000/model",
        "1,stopped,,0.0001,32,0.1,sgd,0.9,0,1,10.0,1,0,,behind the leaders,-",
        "2,finished,-0.5,0.0001,32,0.1,adamw,,1,1,10.0,1,0,0,,out/trials/0002/model",
    ]


def test_no_winner_and_no_model_are_not_claimed(tmp_path):
    search = Scripted()
    search.fail()
    assert "final best" not in written(search, tmp_path)[0]
    assert not (tmp_path / "best_params.yaml").exists()
    search.finish(0.5, saved=False)
    log, _ = written(search, tmp_path)
    assert "The best trial saved no model." in log and "./best_model" not in log


def test_a_parameter_named_like_a_column_keeps_both(tmp_path):
    names = ("score", "param_score", "rank")
    search = Scripted([Param(name, "int", n, 0, 9, step=1) for n, name in enumerate(names, 1)])
    search.finish(0.5)
    log, [row] = written(search, tmp_path)
    assert [row[name] for name in ("param_param_score", "param_score", "param_rank")] == [*"123"]
    assert (row["score"], row["rank"]) == ("0.5", "0")
    assert "param_param_score\tparam_score\trank\tsaved_params_dir\tscore\tstate\n" in log


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        *[(text, f"'{text}") for text in ("=1+1", "@SUM(A1)", "+cmd|x", "-2+3", " =1")],
        *[(-3, "-3"), (-1e-07, "-1e-07"), ('a,"b"', 'a,"b"'), ("größe", "größe")],
        *[("a\tb\r\n=c\u2028\x1b[2J", r"a\tb\r\n=c\u2028\x1b[2J"), ([8, 8], "[8, 8]")],
    ],
)
def test_text_stays_text(tmp_path, value, cell):
    search = Scripted([Param("=x", "choice", value, values=[value])])
    search.finish(0.5)
    log, [row] = written(search, tmp_path)
    assert row["'=x"] == cell
    assert [line.count("\t") for line in log.splitlines()] == [0, 2, 0, 0, 3, 3]


def test_best_params_keep_their_types_for_any_reader(tmp_path):
    values = {"z": 1e-05, "big": 1e16, "text": "1e-5", "word": "no", "none": None, "on": True}
    values |= {"list": [1e-05, "a"], "lines": "a\n\tb", "whole": 3.0}
    search = Scripted([Param(name, "choice", v, values=[v]) for name, v in values.items()])
    search.finish(0.5)
    written(search, tmp_path)
    text = (tmp_path / "best_params.yaml").read_text()
    assert repr(yaml.safe_load(text)) == repr(values)
    assert text.startswith("z: 1.0e-05\nbig: 1.0e+16\ntext: '1e-5'\n")
    assert "list: [1.0e-05, a]\n" in text
