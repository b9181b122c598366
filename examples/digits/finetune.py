"""Fine-tune the first half of an ImageNet ResNet-18 on scikit-learn's handwritten digits.

Train:                 python finetune.py --checkpoint_dir model
Score a saved model:   python finetune.py --epochs 0 --model_path OUTPUT_DIR/best_model
Without a network:     add --pretrained model.safetensors, the file of timm/resnet18.a1_in1k
"""

import argparse

import torch
from safetensors.torch import load_file
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional as F

import autoft.torch

TRAINING_IMAGES, VALIDATION_IMAGES, PIXELS = 200, 500, 16


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        change = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)))))
        return F.relu(change + self.downsample(x))


class HalfResNet(nn.Module):
    """ResNet-18 up to `layer2`, under the names of its published weights, and a new head."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128, stride=2), Block(128, 128))
        self.head = nn.Linear(128, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(x))), 3, 2, 1)
        return self.head(self.layer2(self.layer1(x)).mean((2, 3)))


def load_pretrained(model: HalfResNet, file: str | None) -> None:
    if file is None:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        source = "timm/resnet18.a1_in1k", "model.safetensors"
        cached = try_to_load_from_cache(*source)
        file = cached if isinstance(cached, str) else hf_hub_download(*source)
    published = load_file(file)
    own = model.state_dict()
    model.load_state_dict(own | {k: published[k] for k in own if not k.startswith("head.")})


def digits(device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Images and labels, in an order that does not depend on the seed."""
    data = load_digits()
    images = torch.tensor(data.images, dtype=torch.float32)[:, None] / 8 - 1
    images = F.interpolate(images, size=PIXELS, mode="bilinear").expand(-1, 3, -1, -1)
    order = torch.randperm(len(images), generator=torch.Generator().manual_seed(0))
    return images[order].to(device), torch.tensor(data.target)[order].to(device)


@torch.no_grad()
def accuracy(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> float:
    model.eval()
    return int((model(images).argmax(1) == labels).sum()) / len(labels)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--learning_rate", type=float, default=1e-3)
    parser.add_argument("--weight_decay", type=float, default=0.01)
    parser.add_argument("--label_smoothing", type=float, default=0.0)
    parser.add_argument("--batch_size", type=int, default=16)
    parser.add_argument("--epochs", type=int, default=3, help="0 only scores the model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checkpoint_dir", help="where to save the model")
    parser.add_argument("--model_path", help="a saved model's folder to start from")
    parser.add_argument("--pretrained", help="a local copy of the ResNet-18 weights")
    args = parser.parse_args()

    torch.set_num_threads(1)  # on a model this small, more threads only wait for each other
    torch.manual_seed(args.seed)
    torch.backends.cudnn.deterministic = True
    device = "cuda" if torch.cuda.is_available() else "cpu"
    images, labels = digits(device)
    validation = images[-VALIDATION_IMAGES:], labels[-VALIDATION_IMAGES:]

    model = HalfResNet().to(device)
    if args.model_path:
        autoft.torch.load(model, args.model_path)
    elif not autoft.torch.load_parent(model):
        load_pretrained(model, args.pretrained)
    if args.epochs == 0:
        print(f"val_accuracy {accuracy(model, *validation)}")
        return

    optimizer = torch.optim.AdamW(
        model.parameters(), lr=args.learning_rate, weight_decay=args.weight_decay
    )
    for epoch in range(1, args.epochs + 1):
        model.train()
        for batch in torch.randperm(TRAINING_IMAGES).split(args.batch_size):
            logits = model(images[batch])
            loss = F.cross_entropy(logits, labels[batch], label_smoothing=args.label_smoothing)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}/{args.epochs}  val_accuracy {accuracy(model, *validation)}")
    autoft.torch.save(model, fallback=args.checkpoint_dir)


if __name__ == "__main__":
    main()
