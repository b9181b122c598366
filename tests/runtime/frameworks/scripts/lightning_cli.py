import lightning as L
import torch
from lightning.pytorch.cli import LightningCLI
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

# isort: split
# Last, since only the imports before a module of the user's are done ahead of a trial.
import points


class Classifier(L.LightningModule):
    def __init__(self, lr: float = 0.1):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(8, 2)

    def forward(self, x):
        return self.layer(x)

    def training_step(self, batch, batch_idx):
        return F.cross_entropy(self(batch[0]), batch[1])

    def validation_step(self, batch, batch_idx):
        points.pause()
        self.log("val_loss", F.cross_entropy(self(batch[0]), batch[1]), prog_bar=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=self.hparams.lr)


class Points(L.LightningDataModule):
    def train_dataloader(self):
        return DataLoader(TensorDataset(*map(torch.tensor, points.make(128, 0))), batch_size=32)

    def val_dataloader(self):
        return DataLoader(TensorDataset(*map(torch.tensor, points.make(97, 1))), batch_size=97)


if __name__ == "__main__":
    LightningCLI(Classifier, Points, seed_everything_default=0)
