"""Other runtimes, given the same model as a tflite file."""

import numpy as np

from mcutool.formats.schema import Format
from mcutool.formats.writer import write_bytes
from tests.helpers.needs import need_module


def run_tflite_micro(graph, samples):
    runtime = need_module("tflite_micro.python.tflite_micro.runtime")
    model = write_bytes(graph, Format.TFLITE)
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=4 << 20)
    results = []
    for sample in samples:
        for index, values in enumerate(sample):
            interpreter.set_input(np.array(values), index)
        interpreter.invoke()
        results.append([np.array(interpreter.get_output(i)) for i in range(len(graph.outputs))])
    return results


def run_litert(graph, samples):
    litert = need_module("ai_edge_litert.interpreter")
    interpreter = litert.Interpreter(
        model_content=write_bytes(graph, Format.TFLITE),
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF,
    )
    interpreter.allocate_tensors()
    results = []
    for sample in samples:
        for details, values in zip(interpreter.get_input_details(), sample, strict=True):
            interpreter.set_tensor(details["index"], np.array(values))
        interpreter.invoke()
        outputs = interpreter.get_output_details()
        results.append([_litert_output(interpreter, details) for details in outputs])
    return results


def _litert_output(interpreter, details):
    """LiteRT refuses to hand over a tensor with no elements."""
    if 0 in details["shape"]:
        return np.zeros(details["shape"], details["dtype"])
    return interpreter.get_tensor(details["index"])
