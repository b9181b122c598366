import json
import sys

import pytest
from reporting.searches import Scripted
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin
from tensorboard.plugins.scalar.scalars_plugin import ScalarsPlugin
from tensorboard.plugins.text.text_plugin import TextPlugin
from werkzeug.test import Client

from autoft.core import events
from autoft.reporting.files.tensorboard import TensorBoardWriter


class Reader:
    """TensorBoard's own loader and plugins, asked as its page asks them."""

    def __init__(self, folder):
        logdir = str(folder / "visualization")
        runs = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(logdir).Reload()
        provider = data_provider.MultiplexerDataProvider(runs, logdir)
        self.context = base_plugin.TBContext(logdir=logdir, data_provider=provider)

    def get(self, plugin, route, **query):
        response = Client(plugin(self.context).get_plugin_apps()[route]).get(query_string=query)
        assert response.status_code == 200
        return json.loads(response.data)

    def scalars(self, run, tag):
        points = self.get(ScalarsPlugin, "/scalars", run=run, tag=tag)
        assert [step for _, step, _ in points] == list(range(1, len(points) + 1))
        return pytest.approx([value for _, _, value in points])


def test_tensorboard_reads_curves_best_values_and_hparams(tmp_path):
    search, board = Scripted(), TensorBoardWriter(tmp_path)
    search.finish(0.5, curve=[0.25, 0.5])
    second = search.start({"lr": 0.01, "optimizer": "sgd"}, [0.3])
    board.update(search.record)
    assert Reader(tmp_path).scalars("trials/0001", "curve/accuracy") == [0.3]
    search.emit(events.Reported(1, 0.8, 2))
    search.end(second, "finished", 0.8)
    search.finish(0.6, {"lr": 0.1})
    search.stop([0.9], {"lr": 0.02})
    search.fail()
    board.update(search.record)
    board.update(search.record)

    reader = Reader(tmp_path)
    assert reader.scalars("trials/0001", "curve/accuracy") == [0.3, 0.8]
    assert reader.scalars(".", "hyperparameter_tuning/best_eval_value") == [0.5, 0.8, 0.8]
    assert reader.scalars(".", "hyperparameter_tuning/lr") == [1e-4, 0.01, 0.01]
    texts = reader.get(TextPlugin, "/text", run=".", tag="hyperparameter_tuning/optimizer")
    assert ["sgd" in entry["text"] for entry in texts] == [False, True, True]
    request = {"sliceSize": 9, "allowedStatuses": ["STATUS_SUCCESS"]}
    groups = reader.get(HParamsPlugin, "/session_groups", request=json.dumps(request))
    rows = {group["name"]: group for group in groups["sessionGroups"]}
    assert list(rows) == ["0000", "0001", "0002", "0003"]
    assert rows["0001"]["hparams"] == second.params
    finals = {
        name: value["value"]
        for name, row in rows.items()
        for value in row["metricValues"]
        if value["name"]["tag"] == "final/accuracy"
    }
    assert finals == pytest.approx({"0000": 0.5, "0001": 0.8, "0002": 0.6})


@pytest.mark.parametrize("resumed", [True, False])
def test_a_trial_that_starts_again_leaves_no_trace(tmp_path, resumed):
    search, board = Scripted(), TensorBoardWriter(tmp_path)
    search.finish(0.5)
    trial = search.start(curve=[0.1, 0.2, 0.3])
    board.update(search.record)
    search.emit(events.Requeued(1), events.Started(1), events.Reported(1, 0.7, 1))
    search.end(trial, "finished", 0.7)
    (TensorBoardWriter(tmp_path) if resumed else board).update(search.record)
    reader = Reader(tmp_path)
    assert reader.scalars("trials/0000", "curve/accuracy") == [0.5]
    assert reader.scalars("trials/0001", "curve/accuracy") == [0.7]
    assert reader.scalars(".", "hyperparameter_tuning/best_eval_value") == [0.5, 0.7]


def test_nothing_happens_without_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    search = Scripted()
    search.finish(0.5)
    TensorBoardWriter(tmp_path).update(search.record)
    assert list(tmp_path.iterdir()) == []
