"""One-epoch trainings with dropout and shuffling. Each leaves its weights in a file."""

import lightning
import torch
import transformers


class Points(torch.utils.data.Dataset):
    def __init__(self, count, seed):
        self.x = torch.randn(count, 4, generator=torch.Generator().manual_seed(seed))

    def __len__(self):
        return len(self.x)

    def __getitem__(self, row):
        return {"x": self.x[row] + torch.randn(4) / 100, "labels": self.x[row].sum(0, True)}


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        layers = torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.2)
        self.layers = torch.nn.Sequential(*layers, torch.nn.Linear(8, 1))

    def forward(self, x, labels):
        guess = self.layers(x)
        return {"loss": torch.nn.functional.mse_loss(guess, labels), "logits": guess}


class Counter(transformers.TrainerCallback):
    calls = 0

    def on_evaluate(self, *_, **__):
        self.calls += 1

    on_prediction_step = on_evaluate


print("@ trainer")
torch.manual_seed(0)
counter = Counter()
args = transformers.TrainingArguments(
    "trainer", num_train_epochs=1, eval_strategy="epoch", learning_rate=0.01, use_cpu=True
)
trainer = transformers.Trainer(
    Net(), args, train_dataset=Points(800, 0), eval_dataset=Points(64, 1), callbacks=[counter]
)
trainer.train()
calls = counter.calls
trainer.evaluate(Points(64, 2))
torch.save({"calls": torch.tensor(calls), **trainer.model.state_dict()}, "trainer.pt")


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net, self.outputs = Net(), []

    def training_step(self, batch, _):
        return self.net(**batch)["loss"]

    def validation_step(self, batch, _):
        self.outputs.append(self.net(**batch)["loss"])

    def on_validation_epoch_end(self):
        self.log("eval_loss", torch.stack(self.outputs).mean())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.01)


print("@ lightning")
torch.manual_seed(0)
module = Module()
lightning.Trainer(max_epochs=1, logger=False, enable_progress_bar=False, accelerator="cpu").fit(
    module,
    torch.utils.data.DataLoader(Points(800, 0), 8, shuffle=True),
    torch.utils.data.DataLoader(Points(64, 1), 8),
)
torch.save({"calls": torch.tensor(len(module.outputs)), **module.state_dict()}, "lightning.pt")
