"""Trains a gesture classifier on simulated motion. It needs `pip install torch onnxscript`.

In the current folder it writes float.onnx, samples.npy and classes.npy to quantise that with,
and log.csv.

For a product, replace `gesture` with windows that your own sensor recorded.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import torch
from torch import nn

import mcutool

LABELS = Path(__file__).with_name("labels.txt").read_text().split()
RATE, WINDOW, COUNTS_PER_G = 50, 64, 4096
FEATURES = mcutool.Features(kind="scale", scale=(1 / COUNTS_PER_G,))


def gesture(name: str, readings: int, random: np.random.Generator) -> np.ndarray:
    """An accelerometer's counts: a row for each reading, and a column for each axis."""
    time, size = np.arange(readings) / RATE + random.uniform(0, 9), random.uniform(0.5, 1.5)
    slow, fast = (2 * np.pi * time * random.uniform(*hertz) for hertz in ((1, 2), (4, 7)))
    motion = {
        "still": (0, 0, 0),
        "shake": (np.sin(fast), 0, 0),
        "circle": (np.cos(slow) / 2, np.sin(slow) / 2, 0),
        "tap": (0, 0, 2 * np.sin(slow).clip(0) ** 30),
    }[name]
    gravity = random.normal((0, 0, 1), 0.15)
    g = size * np.stack(np.broadcast_arrays(*motion, time)[:3], axis=1) + gravity
    return (random.normal(g, 0.04) * COUNTS_PER_G).round().astype(np.int16)


def train(features: np.ndarray, classes: np.ndarray) -> nn.Module:
    network = nn.Sequential(
        *(nn.Conv1d(3, 16, 5), nn.ReLU(), nn.MaxPool1d(2)),
        *(nn.Conv1d(16, 16, 5), nn.ReLU(), nn.AdaptiveAvgPool1d(1)),
        *(nn.Flatten(), nn.Linear(16, len(LABELS))),
    )
    inputs, targets = torch.from_numpy(features), torch.from_numpy(classes)
    optimizer = torch.optim.Adam(network.parameters(), lr=5e-3)
    for _ in range(15):
        for batch in torch.randperm(len(inputs)).split(32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(inputs[batch]), targets[batch]).backward()
            optimizer.step()
    return nn.Sequential(network, nn.Softmax(dim=1)).eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    torch.manual_seed(seed)
    random, classes = np.random.default_rng(seed), np.arange(800) % len(LABELS)
    counts = [gesture(LABELS[each], WINDOW, random) for each in classes]
    features = mcutool.compute_features(counts, FEATURES)
    channels_first = features.swapaxes(1, 2).copy()
    network = train(channels_first, classes)
    example = torch.from_numpy(channels_first[:1])
    torch.onnx.export(network, (example,), "float.onnx", verbose=False)
    np.save("samples.npy", features)
    np.save("classes.npy", classes)

    names = ("still", "shake", "still", "circle", "tap")
    rows = [(*row, name) for name in names for row in gesture(name, 2 * WINDOW, random)]
    with Path("log.csv").open("w", newline="") as file:
        log = csv.writer(file, lineterminator="\n")
        log.writerow(["time_ms", "ax", "ay", "az", "label"])
        log.writerows((number * 1000 // RATE, *row) for number, row in enumerate(rows))


if __name__ == "__main__":
    main()
