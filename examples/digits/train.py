"""Trains a small CNN on 8x8 handwritten digits, quantises it to int8, and saves it as circle.

    pip install torch scikit-learn
    python examples/digits/train.py

It writes digits.circle and samples.npz beside this file.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

import mcutool

FOLDER = Path(__file__).parent
EPOCHS, BATCH, SAVED_SAMPLES = 40, 32, 20


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 8, 3, padding=1)
        self.conv2 = nn.Conv2d(8, 16, 3, padding=1)
        self.dense = nn.Linear(4 * 4 * 16, 10)

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        """The outputs of the three layers that have weights. Images are NHWC, as on the device."""
        first = self.conv1(images.permute(0, 3, 1, 2)).relu()
        second = self.conv2(first).relu()
        pooled = nn.functional.max_pool2d(second, 2)
        return [first, second, self.dense(pooled.permute(0, 2, 3, 1).flatten(1))]


def train(images: np.ndarray, labels: np.ndarray) -> Network:
    torch.manual_seed(0)
    network, inputs, targets = Network(), torch.from_numpy(images), torch.from_numpy(labels)
    optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(inputs)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(inputs[batch])[-1], targets[batch]).backward()
            optimizer.step()
    return network.requires_grad_(False)


def covering(values: np.ndarray) -> mcutool.Quantized:
    """The int8 quantisation that spans `values` and zero."""
    low, high = min(values.min(), 0), max(values.max(), 0)
    scale = (high - low) / 255
    return mcutool.Quantized(scale, round(-128 - low / scale))


def quantize(network: Network, images: np.ndarray) -> mcutool.Model:
    """Scales come from the ranges that the training images reach."""
    first, second, logits = (covering(each.numpy()) for each in network(torch.from_numpy(images)))
    b = mcutool.ModelBuilder("digits")
    x = b.input((1, 8, 8, 1), dtype=covering(images), name="image")
    for name, dtype in (("conv1", first), ("conv2", second)):
        weights, bias = (each.numpy() for each in network.get_submodule(name).parameters())
        options = {"filter_layout": "OIHW", "padding": "same", "activation": "relu"}
        x = b.conv2d(x, weights, bias=bias, dtype=dtype, name=name, **options)
    x = b.flatten(b.max_pool2d(x, 2, name="pool"), name="flatten")
    weights, bias = (each.numpy() for each in network.dense.parameters())
    x = b.dense(x, weights, weight_layout="OI", bias=bias, dtype=logits, name="dense")
    return b.finish(b.softmax(x, name="scores"))


def main() -> None:
    digits = load_digits()
    images = (digits.images / 16).astype(np.float32)[..., np.newaxis]
    train_images, test_images, train_labels, test_labels = train_test_split(
        images, digits.target, test_size=0.2, random_state=0, stratify=digits.target
    )
    network = train(train_images, train_labels)
    path = FOLDER / "digits.circle"
    mcutool.save(quantize(network, train_images), path)

    model = mcutool.load(path)
    (scale,), (zero_point,) = model.inputs[0].scales, model.inputs[0].zero_points
    inputs = (np.rint(test_images / scale) + zero_point).astype(np.int8)[:, np.newaxis]
    np.savez(FOLDER / "samples.npz", in0=inputs[:SAVED_SAMPLES], labels=test_labels[:SAVED_SAMPLES])
    results = {
        "float": network(torch.from_numpy(test_images))[-1].numpy(),
        "int8": mcutool.run(model, inputs)[0][:, 0],
    }
    for name, scores in results.items():
        print(f"{name}: {(scores.argmax(axis=1) == test_labels).sum()} of {len(test_labels)} right")


if __name__ == "__main__":
    main()
