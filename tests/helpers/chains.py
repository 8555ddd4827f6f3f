"""Runs the parts in a folder as a user would: knowing only parts.json."""

import json

import numpy as np

import mcutool
from mcutool.options.settings import DEFAULTS


def run_chain(folder, samples, settings=DEFAULTS):
    wiring = json.loads((folder / "parts.json").read_text())
    simulators = [mcutool.Simulator(folder / p["file"], settings=settings) for p in wiring["parts"]]
    results = []
    for sample in samples:
        values = dict(zip(wiring["inputs"], sample, strict=True))
        for part, simulator in zip(wiring["parts"], simulators, strict=True):
            outputs = simulator.invoke(*(values[name] for name in part["inputs"]))
            assert values.keys().isdisjoint(part["outputs"])
            values.update(zip(part["outputs"], outputs, strict=True))
        results.append([values[name] for name in wiring["outputs"]])
    return results


def bits(results):
    return [[(a.dtype, a.shape, a.tobytes()) for a in map(np.asarray, each)] for each in results]


def run_whole(model, samples, settings=DEFAULTS):
    simulator = mcutool.Simulator(model, settings=settings)
    return [simulator.invoke(*sample) for sample in samples]
