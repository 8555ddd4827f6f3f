"""Small models, and a simulator that trains them."""

import numpy as np

from mcutool import Settings, Training
from mcutool.backend.trainable import plan_training
from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import Activation, FullyConnectedOptions, SoftmaxOptions
from mcutool.sim.executor import Executor
from mcutool.targets.cpu import GENERIC
from tests.helpers.builder import NamingBuilder

FLOAT = DType.FLOAT32
WEIGHTS = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
BIAS = np.array([0.1, -0.2, 0.3], np.float32)
X = np.array([[0.5, -1, 2, 0.25]], np.float32)


def dense(rows=1, beta=None, then=None):
    b = NamingBuilder()
    inputs = [b.input((rows, 4)), b.constant(WEIGHTS, FLOAT), b.constant(BIAS, FLOAT)]
    y = b.layer("FULLY_CONNECTED", inputs)
    if beta:
        y = b.layer("SOFTMAX", [y], SoftmaxOptions(beta=beta))
    return b.finish(b.layer(then, [y], name="last") if then else y)


def int8_layer(b, x, weights, output, activation=Activation.NONE):
    scale = Quantization.of(1 / 32)
    inputs = [x, b.constant(np.round(weights * 32), DType.INT8, scale)]
    options = FullyConnectedOptions(activation=activation)
    return b.layer("FULLY_CONNECTED", inputs, options, quantization=output)


class Pupil:
    def __init__(self, graph, cpu=GENERIC, **options):
        self.trainable, plan = plan_training(graph, Training(**options), cpu, None, Settings())
        self.executor = Executor(plan)
        self.save = self.executor.save_checkpoint

    def step(self, x, target):
        return self.executor.invoke([x, target, True])[1].item()

    def infer(self, x):
        return self.executor.invoke([x, 0, False])[0]

    def weights(self):
        return list(self.trainable.layout.weights_in(self.save()).values())
