import pickle

import pandas
import pytest
from support import wait_until

import autoft
from autoft.core.errors import InputError

THREE = "--tuning_strategy", "random", "--evaluator", "fulltrail", "--popsize", 3, "--round", 1


def test_a_finished_search_that_was_moved(project):
    params = "param_list:\n- {name: x, type: float, greater_than: 0, lower_than: 1}\n"
    params += "- {name: rank, type: choice, init_value: 8, values: [8, 16]}\n"
    project.script("save(); print(x); sys.exit(trial == 1)", params)
    project.run(*THREE)
    moved = project.out.rename(project.path / "moved")
    result = autoft.load(moved)
    table = pandas.DataFrame(result.trials)
    assert list(table.state) == ["finished", "failed", "finished"]
    assert (table.param_rank[0], table["rank"][0]) == (8, 0)
    assert result.best_score == result.best_params["x"] == table.score.max()
    assert (result.output_dir, result.best_model) == (moved, moved / "best_model")
    assert (result.best_model / "weights").read_text() == repr(result.best_score)
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_running_search(project):
    project.script("touch(f'began{trial}'); wait_for(f'go{trial}'); save(); print(x)")
    search = project.start_run(*THREE)
    project.wait_for("began0")
    early = autoft.load(project.out)
    assert (early.best_params, early.best_score, early.best_model) == (None, None, None)
    project.touch("go0")
    model = wait_until(lambda: autoft.load(project.out).best_model)
    assert (model / "weights").read_text() == "0.1"
    project.touch("go1")
    project.touch("go2")
    search.communicate()
    assert search.returncode == 0


def test_a_winner_that_saved_nothing(project):
    project.script("print(x)")
    project.run(*THREE)
    result = autoft.load(project.out)
    assert result.best_score is not None and result.best_model is None
    with pytest.raises(InputError, match="no model"):
        result.state_dict()


def test_a_folder_without_a_search(tmp_path):
    with pytest.raises(InputError, match=tmp_path.name):
        autoft.load(tmp_path)
