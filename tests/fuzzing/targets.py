"""For each thing that mcutool parses: damages one, and returns whether it was still taken."""

import contextlib
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
from flatbuffers import flexbuffers
from PIL import Image

import mcutool
from mcutool.formats import gains
from mcutool.formats.schema import Format
from mcutool.formats.writer import pack, write_bytes
from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType, Tensor
from mcutool.samples.remembered import KEY, Preparation, Remembered
from tests.formats import test_compression as compressed
from tests.frontend.onnx.models import assert_close, reference
from tests.frontend.onnx.random_graphs import random_model
from tests.fuzzing.commands import may_refuse, try_commands
from tests.fuzzing.damage import change_bytes, change_field, damage, damage_tree, unpack
from tests.fuzzing.damage_onnx import damage_onnx
from tests.fuzzing.originals import EXAMPLE, OPERATORS, one_layer, original
from tests.helpers.maker import Maker

_CPUS = ("cortex-m4", "cortex-m0", "cortex-m55", "rv32imc", "generic")


def model_file(random, folder, files=(EXAMPLE,)):
    return try_commands(damage(original(random, files), random), folder, random.choice(_CPUS))


def onnx_graph(random, folder):
    """Where onnxruntime takes it too, the two must agree."""
    content = random_model(random.randrange(2**32), nodes=3)
    content = random.choice((damage_onnx,) * 5 + (change_bytes,))(content, random)
    if not try_commands(content, folder, random.choice(_CPUS), "model.onnx"):
        return False
    model, values = mcutool.load(folder / "model.onnx"), np.random.default_rng(0).standard_normal
    inputs = [values(each.shape).astype(each.dtype) for each in model.inputs]
    try:
        with ProcessPoolExecutor(1) as apart:
            expected = apart.submit(reference, content, inputs).result()
    except Exception:  # It has no one class of error, and some damage crashes it.
        return True
    if all(np.all(np.abs(each) < 1e6) for each in expected):
        with may_refuse():
            assert_close(mcutool.run(model, inputs), expected)
    return True


def custom_options(random, folder):
    operator = random.choice([each for each in OPERATORS if each.custom])
    model = unpack(write_bytes(one_layer(operator, random)))
    for layer in (each for each in model.subgraphs[0].operators if each.customOptions is not None):
        content = bytes(layer.customOptions)
        if content and random.random() < 0.8:
            values = flexbuffers.Loads(content)
            # The library cannot write a map that holds None, or some floats beyond float32.
            with contextlib.suppress(RuntimeError, OverflowError):
                content = flexbuffers.Dumps(damage_tree(values, random))
        else:
            content = change_bytes(content or b"\0", random)
        layer.customOptions = np.frombuffer(content, np.uint8)
    return try_commands(pack(model, Format.CIRCLE), folder, random.choice(_CPUS))


def compressed_weights(random, folder):
    m, result = Maker(random.random()), random.choice(compressed.RESULTS)
    bits, scheme = random.randint(1, 7), random.randrange(4)
    stream, table, stride = compressed.random_tables(m, result, bits)
    if scheme == compressed.HUFFMAN:
        result = Tensor("w", DType.INT8, (3, 7))
        codes = {"0": 1, "10": 2, "110": 3, "111": 4}
        table, bits = np.array(compressed.huffman_tables(codes, 2, 11), "<u2").tobytes(), 1 << 4
    if scheme > compressed.PRUNING:
        content = compressed.listing(result, stream, table, bits)
    else:
        ancillary = change_bytes(compressed.header(scheme, bits, stride) + table * 4, random)
        content = write_bytes(compressed.decoding(result, stream, ancillary), Format.TFLITE)
    return try_commands(random.choice((change_field, change_bytes))(content, random), folder)


def metadata(random, folder):
    b = mcutool.ModelBuilder("grey")
    model = b.finish(b.softmax(b.flatten(b.input((1, 2, 2, 1), name="x"))))
    graph = graph_of(model)
    output = replace(graph.outputs[0], name=gains.marked("y", 0))
    layers = (*graph.layers[:-1], replace(graph.layers[-1], outputs=(output,)))
    scaling = mcutool.Preprocessing(pixel_range=(0, 1), mean=(0.5,), std=(0.2,), audio_peak=1.0)
    inputs = {"x": Preparation(scaling, 8000, "pixels", ("a",))}
    entries = {
        KEY: Remembered(inputs, {output.name: list("abcd")}).to_bytes(),
        gains.KEY: gains.to_bytes([np.ones(4)]),
    }
    key = random.choice((KEY, KEY, gains.KEY))
    entries[key] = json.dumps(damage_tree(json.loads(entries[key]), random)).encode()
    path, picture = folder / "model.circle", folder / "picture.png"
    path.write_bytes(
        write_bytes(replace(graph, outputs=(output,), layers=layers, metadata=entries))
    )
    Image.new("L", (3, 3), 90).save(picture)
    with may_refuse():
        mcutool.inspect(path)
        mcutool.compare(path, path, picture)
        mcutool.run(path, picture)
        return True
    return False


def layout_file(random, folder):
    """A blob that is written at all must be the right one."""
    settings, blobs = mcutool.Settings(updatable=True), [folder / "a.bin", folder / "b.bin"]
    mcutool.generate(EXAMPLE, folder, name="digits", cpu="cortex-m4", settings=settings)
    mcutool.pack(EXAMPLE, folder, blobs[0])
    file = folder / "digits.layout.json"
    layout = json.loads(file.read_bytes())
    options = layout | {"options": damage_tree(layout["options"], random)}
    file.write_text(json.dumps(random.choice((options, damage_tree(layout, random)))))
    with may_refuse():
        mcutool.pack(EXAMPLE, folder, blobs[1])
        assert blobs[1].read_bytes() == blobs[0].read_bytes()
        return True
    return False


TARGETS = {
    each.__name__: each
    for each in (model_file, onnx_graph, custom_options, compressed_weights, metadata, layout_file)
}
