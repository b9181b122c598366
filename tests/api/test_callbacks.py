"""Real Trainers, in this process since importing them is most of the cost."""

import lightning
import pytest
import torch
import transformers

import autoft.lightning
import autoft.transformers
from autoft.metrics import ScoreReader
from autoft.storage.weights import read_weights

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def read(tmp_path, monkeypatch):
    """The readings and the score for some output and for what lies in the trial's folder."""
    monkeypatch.setenv("AUTOFT_TRIAL", "0")

    def read(output, metric, mode="min"):
        reader = ScoreReader(tmp_path, metric, mode, None)
        readings = reader.poll() + reader.feed("stdout", output.encode())
        end = reader.finish()
        return readings + end.readings, end.score

    return read


def without_reports(output):
    return "\n".join(line for line in output.split("\n") if "[autoft.report]" not in line)


def test_hugging_face(tmp_path, read, capfd):
    transformers.set_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=9, intermediate_size=8, **sizes)
    rows = [{"input_ids": [n % 9, n % 2], "labels": n % 2} for n in range(16)]
    args = transformers.TrainingArguments(
        tmp_path / "model",
        num_train_epochs=2,
        per_device_train_batch_size=4,
        learning_rate=0.01,
        eval_on_start=True,
        eval_strategy="steps",
        eval_steps=2,
        save_steps=2,
        load_best_model_at_end=True,
        metric_for_best_model="earliness",
        use_cpu=True,
    )
    earliness = iter(range(9, 0, -1))
    trainer = transformers.Trainer(
        transformers.BertForSequenceClassification(config),
        args,
        train_dataset=rows,
        eval_dataset=rows,
        compute_metrics=lambda _: {"earliness": next(earliness)},
        callbacks=[autoft.transformers.ReportCallback("eval_loss")],
    )
    trainer.train()
    trainer.save_model()
    output = capfd.readouterr().out
    losses = [row["eval_loss"] for row in trainer.state.log_history if "eval_loss" in row][1:]
    of_saved_model = trainer.evaluate()["eval_loss"]
    assert of_saved_model == losses[0] != losses[-1]

    readings, _ = read(output, None, mode=None)
    assert [(r.score, r.progress, r.total) for r in readings] == [
        (loss, n / 2, 2) for n, loss in enumerate(losses, 1)
    ]
    assert readings[0].named == ("eval_loss", "min")
    for shown in (output, without_reports(output), ""):
        readings, score = read(shown, "eval_loss")
        assert [(r.progress, r.total) for r in readings] == [(0.5, 2), (1, 2), (1.5, 2), (2, 2)]
        assert score == of_saved_model
    assert read(output, None, mode=None)[1] == of_saved_model
    torch.testing.assert_close(read_weights(tmp_path / "model"), dict(trainer.model.state_dict()))


class Line(lightning.LightningModule):
    def __init__(self, folder):
        super().__init__()
        self.save_hyperparameters()  # puts an object that is no weight into the checkpoint
        self.slope = torch.nn.Parameter(torch.zeros(()))
        self.losses = []

    def training_step(self, batch):
        return (self.slope - 1) ** 2

    def validation_step(self, batch):
        loss = self.training_step(batch)
        self.log("val_loss", loss, prog_bar=True)
        if not self.trainer.sanity_checking:
            self.losses.append(loss.item())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.03)


def fit(folder, callback, **options):
    model, batches = Line(folder), torch.utils.data.DataLoader(range(4))
    trainer = lightning.Trainer(
        accelerator="cpu", default_root_dir=folder, callbacks=[callback], **options
    )
    trainer.fit(model, batches, torch.utils.data.DataLoader([0]))
    return model


@pytest.mark.parametrize("length", [{"max_epochs": 2}, {"max_steps": 8}])
def test_lightning_callback(tmp_path, read, capfd, length):
    model = fit(tmp_path, autoft.lightning.ReportCallback(), val_check_interval=0.5, **length)
    readings, score = read(capfd.readouterr().out, None, mode=None)
    assert [(r.score, r.progress, r.total) for r in readings] == [
        (loss, n / 2, 2) for n, loss in enumerate(model.losses, 1)
    ]
    assert len(readings) == 4 and score == model.losses[-1]
    assert read_weights(tmp_path) == {"slope": model.slope}


@pytest.mark.parametrize(
    ("logger", "bar"),
    [
        ("CSVLogger", "Rich"),
        ("TensorBoardLogger", "Rich"),
        ("TensorBoardLogger", "TQDM"),
        ("", "TQDM"),
    ],
)
def test_lightning_without_the_callback(tmp_path, read, capfd, logger, bar):
    model = fit(
        tmp_path,
        getattr(lightning.pytorch.callbacks, f"{bar}ProgressBar")(),
        logger=bool(logger) and getattr(lightning.pytorch.loggers, logger)(tmp_path),
        max_epochs=6,
        check_val_every_n_epoch=2,
    )
    readings, score = read(capfd.readouterr().out, "val_loss")
    assert [r.progress for r in readings] == [2, 4, 6] and score == readings[-1].score
    assert [r.score for r in readings] == pytest.approx(model.losses, rel=0 if logger else 0.005)
