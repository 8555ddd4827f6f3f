"""Trains a keyword spotter on synthesised speech, and writes keywords.circle and heard.wav.

    pip install torch onnxscript    # and espeak-ng, from your system's packages
    python examples/keywords/train.py

For a product, replace `spoken` with recordings of people, such as those of Speech Commands.
"""

import io
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from torch import nn

import mcutool

FOLDER = Path(__file__).parent
LABELS = (FOLDER / "labels.txt").read_text().split()
OTHER_WORDS = ("up", "down", "left", "right", "stop", "on", "off", "two", "six", "tree", "house")
VOICES = [
    f"{accent}+{speaker}"
    for accent in ("en-us", "en-gb", "en-gb-scotland", "en-029")
    for speaker in ("m1", "m2", "m3", "m4", "m7", "f1", "f2", "f3", "f4", "klatt")
]
RATE = 16_000
FEATURES = mcutool.Features(
    kind="log-mel", preset="tensorflow", frame=480, step=320, bands=24, low=60, high=7600
)


def spoken(word: str, random: np.random.Generator) -> np.ndarray:
    pitch, speed = random.integers((20, 110), (80, 200))
    command = f"espeak-ng --stdout -z -v {random.choice(VOICES)} -p {pitch} -s {speed} {word}"
    wav = subprocess.run(command.split(), capture_output=True, check=True).stdout
    return soxr.resample(*soundfile.read(io.BytesIO(wav)), RATE)[:RATE]


def second_of(label: str, random: np.random.Generator) -> np.ndarray:
    """A word at some time and loudness, in noise."""
    sound = random.normal(0, 10 ** random.uniform(-4.5, -2), RATE)
    if label != "silence":
        word = spoken(random.choice(OTHER_WORDS) if label == "other" else label, random)
        start = random.integers(RATE - len(word) + 1)
        sound[start : start + len(word)] += word * random.uniform(0.1, 0.9)
    return (sound * 32767).round().astype(np.int16)


def train(features: np.ndarray, classes: np.ndarray) -> nn.Module:
    """No layer pads in time, so that a hop can keep all that it has computed."""
    torch.manual_seed(0)
    network = nn.Sequential(
        *(nn.Conv1d(FEATURES.bands, 32, 3), nn.BatchNorm1d(32), nn.ReLU()),
        *(nn.Conv1d(32, 32, 5, stride=2), nn.BatchNorm1d(32), nn.ReLU()),
        *(nn.Conv1d(32, 32, 5), nn.BatchNorm1d(32), nn.ReLU()),
        *(nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(32, len(LABELS))),
    )
    inputs, targets = torch.from_numpy(features), torch.from_numpy(classes)
    optimizer = torch.optim.Adam(network.parameters(), lr=2e-3)
    for _ in range(25):
        for batch in torch.randperm(len(inputs)).split(32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(inputs[batch]), targets[batch]).backward()
            optimizer.step()
    return nn.Sequential(network, nn.Softmax(dim=1)).eval()


def main() -> None:
    random, classes = np.random.default_rng(0), np.arange(1200) % len(LABELS)
    sounds = [second_of(LABELS[each], random) for each in classes]
    features = mcutool.compute_features(sounds, FEATURES)
    channels_first = features.swapaxes(1, 2).copy()
    with tempfile.TemporaryDirectory() as folder:
        exported, quantized = Path(folder, "float.onnx"), Path(folder, "int8.circle")
        network = train(channels_first, classes)
        torch.onnx.export(network, (torch.from_numpy(channels_first[:1]),), exported)
        model = mcutool.load(exported, settings=mcutool.Settings(channels_last=True))
        print(mcutool.quantize(model, features, quantized, labels=LABELS, expect=classes.tolist()))
        mcutool.save(mcutool.add_features(quantized, FEATURES), FOLDER / "keywords.circle")

    heard = [second_of(label, random) for label in ("yes", "silence", "no", "silence")]
    soundfile.write(FOLDER / "heard.wav", np.concatenate(heard), RATE)


if __name__ == "__main__":
    main()
