"""`test` finds the layer that is wrong, though the outputs be right."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import mcutool
from mcutool.backend.compiler import compile_graph
from mcutool.codegen import generate
from mcutool.device import connection as devices
from mcutool.device import harness
from mcutool.device.harness.debugger import Breakpoint
from mcutool.device.harness.digest import digest
from mcutool.device.harness.link import Link
from mcutool.device.harness.protocol import Command
from mcutool.device.testing.mismatches import find_mismatch
from mcutool.device.toolchain import build_host
from mcutool.ir.graph import DType, Origin, Quantization, Tensor
from mcutool.ir.graph.options import ReducerOptions, SoftmaxOptions
from mcutool.ir.program import Stream
from mcutool.samples.arrays import inputs_npz_bytes
from mcutool.samples.reader import Reader
from mcutool.sim.compare import tolerance_for
from mcutool.sim.executor import Executor
from mcutool.sim.stimulus import Noise, lively_samples
from mcutool.targets.cpu import find_cpu
from tests.backend.schedule import networks
from tests.helpers import flow
from tests.helpers.graphs import Calibrator
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_program

TABLE = "const uint8_t *table = (const uint8_t *)p->table;"
RUN = "return mcu_invoke(model, /* ends_slice */ NULL, /* observer */ NULL, /* user */ NULL);"


@pytest.fixture
def inject(monkeypatch):
    """Edits the generated C on its way to the compiler. The simulator knows nothing of it."""
    original = generate.generate_library

    def edit(*changes):
        def faulty(plan, name):
            library = original(plan, name)
            files = dict(library.files)
            for old, new in changes:
                (path,) = (path for path, text in files.items() if old in text)
                files[path] = files[path].replace(old, new, 1)
            return replace(library, files=files)

        monkeypatch.setattr("mcutool.device.toolchain.firmware.generate_library", faulty)
        monkeypatch.setattr(devices, "generate_library", faulty)

    return edit


@pytest.fixture
def requests(monkeypatch):
    sent, request = [], Link.request

    def note(link, command, body=b""):
        sent.append(command)
        return request(link, command, body)

    monkeypatch.setattr(Link, "request", note)
    return sent


def classifier():
    """Layer 1 is the only table."""
    m = Calibrator(Maker("classifier"))
    wide = networks.conv(m, m.source((1, 40, 7, 1), DType.INT8), 16)
    bent = m.exactly("TANH", [wide], None, DType.INT8, Quantization.of(1 / 128))
    mean = m.layer("MEAN", [networks.conv(m, bent, 3), m.ints([1, 2])], ReducerOptions())
    scores = Quantization.of(1 / 256, -128)
    return m.finish(m.exactly("SOFTMAX", [mean], SoftmaxOptions(beta=1.0), DType.INT8, scores))


@pytest.mark.parametrize("optimize", ["speed", "ram"])
def test_a_fault_that_the_softmax_hides_is_found_in_its_layer(cli, inject, tmp_path, optimize):
    graph = classifier()
    plan = compile_graph(graph, find_cpu("cortex-m4"), mcutool.Settings(optimize=optimize))
    streamed = {o.number for t in plan.program.tasks if isinstance(t, Stream) for o in t.origins}
    assert (1 in streamed) == (optimize == "ram")
    # The kernel counts what it makes, and flips the low bit of element [0, 20, 3, 5].
    before = f"{TABLE} static int made; uint8_t *const first = output;"
    flip = "const int at = 2293 - made % 4480; made += p->count;"
    flip += "if (at >= 0 && at < p->count) first[at] ^= 1;"
    ending = "    return MCU_STATUS_OK;\n}\n\nMCU_INLINE mcu_scale_t mcu_negated_scale"
    inject((TABLE, before), (ending, flip + ending))
    model = save(graph, tmp_path / "m.circle")
    command = "test", model, "--board", "nrf52", "--optimize", optimize

    status, out, _ = cli(*command, "--samples", 1, "--json", "--junit", "junit.xml")
    verdict = json.loads(out)
    assert (status, verdict["format"], verdict["passed"]) == (1, 1, False)
    assert [each["stage"] for each in verdict["mismatches"]] == ["layer"] * 4  # and no output
    first = verdict["mismatches"][0]
    assert [layer["number"] for layer in first["layers"]] == [1]
    assert (first["differing_elements"], first["largest_difference"]) == (1, 1)
    assert first["index"] == [0, 20, 3, 5]
    assert len(ElementTree.parse("junit.xml").findall(".//failure")) == 4

    status, out, _ = cli(*command, "--input", verdict["saved_input"])
    assert status == 1
    assert "Sample 0, first at layer 1 (TANH 'tanh_1'), kernel mcu_map_byte" in out
    assert f"[0, 20, 3, 5] is {first['actual']}, not {first['expected']}" in out


@pytest.mark.parametrize(("board", "method"), [("nrf52", "modelled"), ("microbit", "instructions")])
def test_a_pass_fetches_no_layer_and_labels_its_figures(example, requests, board, method):
    if board == "microbit":
        need_program("qemu-system-arm")
    verdict = mcutool.test(example, board=board, on="emulator", samples=1)
    assert verdict.passed
    assert [layer.number for layer in verdict.compared_layers] == list(range(6))
    assert Command.PEEK not in requests
    assert verdict.timing.method == method
    assert (verdict.timing.cycles is None) == (method == "instructions")
    assert 200 < verdict.stack_bytes < verdict.stack_bound_bytes


def on_host(graph, tmp_path, **options):
    model = save(graph, tmp_path / "m.circle")
    return mcutool.test(model, board="nrf52", on="host", save_to=tmp_path, **options)


def test_the_ordinary_invoke_is_checked_too(inject, tmp_path):
    inject((RUN, "return 0;"))
    verdict = on_host(classifier(), tmp_path, samples=1)
    assert {each.stage for each in verdict.mismatches} == {"ordinary invoke"}


@pytest.mark.parametrize("middle", [networks.unet, networks.converted])
def test_streams_into_the_callers_buffers_pass(middle, tmp_path, requests):
    settings = mcutool.Settings(optimize="ram", external_io=True)
    graph = networks.bulging(Maker("bulge"), middle)
    verdict = on_host(graph, tmp_path, samples=1, settings=settings)
    assert verdict.passed
    assert len(verdict.compared_layers) + len(verdict.hidden_layers) == len(graph.layers)
    assert Command.PEEK not in requests


def looping():
    """Adds its input to a variable, then takes a few roots of the total, or else its sine."""
    m = Maker("looping")
    value, rounds = m.source((5,), DType.FLOAT32), m.source((1,), DType.INT32)
    total = m.layer("ADD", [flow.read(m, "sum", Tensor("old", DType.FLOAT32, (5,))), value])
    flow.assign(m, "sum", total)
    (result,) = flow.branch(
        m,
        m.layer("GREATER", [rounds, m.ints([0])], dtype=DType.BOOL),
        [rounds, total],
        lambda n, count, x: flow.repeat(n, count, [x], lambda k, y: [k.layer("SQRT", [y])]),
        lambda n, _, x: [n.layer("SIN", [x])],
    )
    return m.finish(result)


LOOPING_INPUTS = [np.full((3, 5), 8, np.float32), np.array([[3], [1], [2]], np.int32)]


def test_loops_branches_and_state_pass_and_what_was_not_seen_is_named(tmp_path):
    verdict = on_host(looping(), tmp_path, inputs=LOOPING_INPUTS)
    assert verdict.passed
    assert {"SQRT", "WHILE", "IF", "ADD"} <= {layer.operator for layer in verdict.compared_layers}
    assert {(each.layer.operator, each.reason) for each in verdict.hidden_layers} == {
        ("SIN", "not run"),
        ("VAR_HANDLE", "no result"),
        ("ASSIGN_VARIABLE", "no result"),
    }


def test_a_loop_that_ends_early_is_caught_and_saved_with_the_state_before_it(inject, tmp_path):
    call = "        const mcu_status_t status = step->kernel(step->params, context);\n"
    count = "static int runs; runs += step == steps; if (runs == 3 && step > steps + 6) return 0;"
    inject((call, count + call))
    verdict = on_host(looping(), tmp_path, inputs=LOOPING_INPUTS)
    first = verdict.mismatches[0]
    assert (first.sample, first.stage) == (2, "layer")
    assert first.tensor.startswith("the number of runs")
    np.testing.assert_array_equal(np.load(verdict.saved_input)["in1"], LOOPING_INPUTS[1])


def test_fused_and_removed_layers_are_named(tmp_path):
    m = Maker("fused")
    image = m.source((1, 4, 4, 2), DType.FLOAT32)
    m.layer("ABS", [image])
    verdict = on_host(m.finish(m.layer("RELU", [networks.conv(m, image, 2)])), tmp_path)
    hidden = [(each.layer.operator, each.reason) for each in verdict.hidden_layers]
    assert hidden == [("ABS", "removed"), ("CONV_2D", "fused")]
    assert [layer.operator for layer in verdict.compared_layers] == ["RELU"]


def test_a_digest_of_floats_allows_rounding_and_no_error():
    m = Maker("floats")
    plan = compile_graph(m.finish(m.layer("NEG", [m.source((300,), DType.FLOAT32)])))
    position = plan.address(plan.program.outputs[0].view)
    random = np.random.default_rng(0)

    with harness.open_host(build_host(generate.generate_library(plan, "model"))) as device:

        def passes(actual, expected):
            point = Breakpoint(
                0, 0, position, expected.nbytes, digest(expected, tolerance_for(expected))
            )

            failure = device.debug([(-actual).tobytes()]).run_to_failure([point])
            device.finish()
            return failure is None

        for size in (1e-42, 1e-30, 1, 3e5, 5e37):
            expected = (size * random.standard_normal(300)).astype(np.float32)
            expected[:3] = np.nan, np.inf, -np.inf
            assert passes(expected * np.float32(1 + 2e-7), expected)
            for at in random.integers(3, 300, 8):
                off = expected[at] + 1.01 * tolerance_for(expected)
                for wrong in (off, np.nan, np.inf, -3e38):
                    assert not passes(
                        np.where(np.arange(300) == at, np.float32(wrong), expected), expected
                    )
        device.debug([expected.tobytes()])  # Left unfinished, as by a host that has gone.
        assert device.infer([bytes(1200)]).outputs == (np.full(300, -0.0, np.float32).tobytes(),)


def test_samples_do_not_saturate_a_model_that_full_range_noise_does():
    m = Maker("loud")
    source = m.source((1, 64), DType.INT8, Quantization.of(1.0))
    plan = compile_graph(
        m.finish(m.layer("QUANTIZE", [source], quantization=Quantization.of(0.05)))
    )
    random = np.random.default_rng(0)

    def saturation(sample):
        return np.isin(Executor(plan).invoke(sample)[0], (-128, 127)).mean()

    assert saturation([Noise().draw(source, random)]) > 0.8
    assert saturation(lively_samples(plan, 1, random)[0]) < 0.1


def test_any_name_and_value_stay_text_in_reports():
    name = "</failure>&\"'\x00\x1b\ufffe]]>é"
    layer = Origin("", 0, "ADD", name)
    values = np.array([np.nan], np.float32), np.ones(1, np.float32)
    mismatch = find_mismatch(*values, sample=1, stage="layer", tensor=name, layers=(layer,))
    verdict = mcutool.Verdict(name, "host", "nrf52", 2, ("simulator",), (mismatch,))
    (suite,) = ElementTree.fromstring(verdict.to_junit().encode())
    assert suite.get("name").startswith("</failure>&\"'\\x00\\x1b\\ufffe]]>é")
    assert [len(case) for case in suite.iter("testcase")] == [0, 1]
    parsed = json.loads(verdict.to_json(), parse_constant=pytest.fail)
    assert (parsed["mismatches"][0]["tensor"], parsed["mismatches"][0]["actual"]) == (name, "nan")


def test_a_saved_input_comes_back_though_its_names_look_like_positions(tmp_path):
    tensors = [Tensor(name, DType.INT8, (1,)) for name in ("in1", "in0")]
    arrays = [np.array([[1]], np.int8), np.array([[2]], np.int8)]
    (tmp_path / "in.npz").write_bytes(inputs_npz_bytes(arrays, tensors))
    assert Reader(tensors).from_files([tmp_path / "in.npz"])[0] == (1, 2)
