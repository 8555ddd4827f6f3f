"""Writes digits that the example model was not trained on, for `mcutool train` to adapt it to.

    pip install scikit-learn
    python examples/digits/drift.py FOLDER

For each kind of drift it writes KIND.npz to train on and KIND-held-out.npz to test on. The held-out
images are those that train.py holds out, so no training of the model has seen them in any form.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

DRIFTS = {
    "plain": lambda images: images,
    "shifted": lambda images: np.pad(images, ((0, 0), (0, 0), (1, 0)))[..., :-1],
    "inverted": lambda images: 1 - images,
}


def main(folder: Path) -> None:
    digits = load_digits()
    images = (digits.images / 16).astype(np.float32)
    seen, held_out, seen_labels, held_out_labels = train_test_split(
        images, digits.target, test_size=0.2, random_state=0, stratify=digits.target
    )
    folder.mkdir(parents=True, exist_ok=True)
    for kind, drift in DRIFTS.items():
        np.savez(folder / f"{kind}.npz", x=drift(seen), y=seen_labels)
        np.savez(folder / f"{kind}-held-out.npz", x=drift(held_out), y=held_out_labels)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "."))
