import logging
from pathlib import Path

import hydra
import points
import torch
from hydra.core.hydra_config import HydraConfig
from torch.nn import functional as F

log = logging.getLogger(__name__)


@hydra.main(version_base=None, config_path=".", config_name="hydra_app")
def main(cfg):
    torch.manual_seed(cfg.seed)
    x, y = map(torch.tensor, points.make(128, 0))
    val_x, val_y = map(torch.tensor, points.make(97, 1))
    model = torch.nn.Linear(8, 2)
    optimizer = hydra.utils.instantiate(cfg.optimizer, model.parameters())
    for epoch in range(cfg.epochs):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
        points.pause()
        log.info("epoch %d val/loss=%.6f", epoch, F.cross_entropy(model(val_x), val_y).item())
    torch.save(model.state_dict(), Path(HydraConfig.get().runtime.output_dir, "model.pt"))


if __name__ == "__main__":
    main()
