"""Has LiteRT stand in for layer 1 in the simulator, with subnet.tflite from the current folder."""

from collections.abc import Sequence
from typing import Any

from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

import mcutool

# LiteRT's faster kernels may round an integer otherwise than its reference ones.
engine = Interpreter("subnet.tflite", experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
engine.allocate_tensors()


def run_in_litert(inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    for port, values in zip(engine.get_input_details(), inputs, strict=True):
        engine.set_tensor(port["index"], values)
    engine.invoke()
    return [engine.get_tensor(port["index"]) for port in engine.get_output_details()]


SUBNET = mcutool.ExternalLayer(layer=1, simulate=run_in_litert)
