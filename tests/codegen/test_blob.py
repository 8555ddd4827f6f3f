"""No blob, damaged or crafted, makes a library stray or lose the weights that it has."""

import subprocess
import zlib

import numpy as np
import pytest

import mcutool
from mcutool.backend.compiler import compile_graph
from mcutool.codegen.blob import HEADER
from mcutool.codegen.generate import generate_library
from mcutool.codegen.instances import KernelPool
from mcutool.codegen.naming import Symbols
from mcutool.codegen.steps import StepTable
from mcutool.device.harness import open_emulator, open_host
from mcutool.device.toolchain import build_firmware, build_host
from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType
from mcutool.targets.board import load_board
from mcutool.targets.cpu import GENERIC
from tests.codegen.test_updatable import UPDATABLE, network
from tests.helpers import layers, recurrent
from tests.helpers.checks import SANITIZED, STRICT
from tests.helpers.graphs import random_graph
from tests.helpers.maker import Maker
from tests.helpers.needs import need_program
from tests.helpers.retraining import retrained

DAMAGING = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "net.h"
#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

static net_t model;
static NET_ALIGNED uint8_t arena[NET_ARENA_BYTES], good[NET_WEIGHTS_BYTES + 1];

static long answer(void)
{
    long sum = 0;
    memset(net_input(&model, 0), 9, NET_INPUT_0_BYTES);
    if (net_invoke(&model) != 0) abort();
    const int8_t *const output = net_output(&model, 0);
    for (int i = 0; i < NET_OUTPUT_0_BYTES; i++) sum += (i + 1) * output[i];
    return sum;
}

static size_t below(size_t limit) { return (size_t)rand() % limit; }

/* Each copy is on the heap at its own size, so that a read past its end is caught. */
static int load_damaged(int kind)
{
    const size_t bytes = kind == 0 ? below(NET_WEIGHTS_BYTES) : NET_WEIGHTS_BYTES;
    const size_t at = below(kind == 1 ? 24 : NET_WEIGHTS_BYTES);
    uint8_t *const blob = memcpy(malloc(bytes), good, bytes);

    if (kind == 1 || kind == 2) blob[at] ^= (uint8_t)(1u << below(8));
    if (kind == 3) memset(blob + at, 0xFF, bytes - at);
    for (size_t i = at; kind == 4 && i < bytes && i < at + 64; i++) {
        blob[i] ^= (uint8_t)(1 + below(255));
    }
    const int status = net_load_weights(&model, blob, bytes);
    free(blob);
    return status;
}

int main(void)
{
    CHECK(fread(good, 1, sizeof good, stdin) == NET_WEIGHTS_BYTES);
    CHECK(net_init(&model, arena, sizeof arena) == 0);
    const long first = answer();
    const float scale = net_input_scale(&model, 0);

    CHECK(net_load_weights(&model, NULL, sizeof good) == NET_STATUS_BAD_WEIGHTS);
    CHECK(net_load_weights(&model, good + 1, NET_WEIGHTS_BYTES) == NET_STATUS_BAD_WEIGHTS);
    good[8] ^= 1;
    CHECK(net_load_weights(&model, good, sizeof good) == NET_STATUS_OTHER_LAYOUT);
    good[8] ^= 1;
    CHECK(answer() == first && net_load_weights(&model, good, sizeof good) == 0);
    const long second = answer();
    CHECK(second != first && net_input_scale(&model, 0) != scale);
    for (int i = 0; i < 10000; i++) {
        const int status = load_damaged(i % 5);
        CHECK(status == NET_STATUS_BAD_WEIGHTS || status == NET_STATUS_OTHER_LAYOUT);
    }
    CHECK(answer() == second);
    CHECK(net_init(&model, arena, sizeof arena) == 0 && answer() == first);
    return 0;
}
"""


def test_ten_thousand_damaged_blobs_are_each_refused(tmp_path):
    mcutool.generate(network(), tmp_path, cpu="generic", settings=UPDATABLE)
    mcutool.pack(retrained(network(), 1), tmp_path, tmp_path / "weights.bin")
    (tmp_path / "main.c").write_text(DAMAGING)
    command = [need_program("gcc"), *STRICT, *SANITIZED, "main.c", "net.c", "-o", "damaging"]
    subprocess.run(command, cwd=tmp_path, check=True)
    blob = (tmp_path / "weights.bin").read_bytes()
    assert subprocess.run([tmp_path / "damaging"], input=blob, check=False).returncode == 0


def crafted(library, bounds, random):
    """Random contents with a right checksum. With `bounds`, loading has no ground to refuse it."""
    content = np.frombuffer(random.bytes(len(library.blob)), np.uint8).copy()
    for each in bounds:
        inside = random.integers(each.low, each.high, each.count, endpoint=True)
        values = np.choose(
            random.integers(4, size=each.count), [each.low, each.high, *[inside] * 2]
        )
        stored = values.astype(f"i{each.width}").view(np.uint8)
        content[each.offset : each.offset + stored.size] = stored
    payload, start = content[HEADER.size :].tobytes(), HEADER.unpack_from(library.blob)[:-1]
    return HEADER.pack(*start, zlib.crc32(payload)) + payload


def run_crafted(graph, cpu, open_device, count):
    plan = compile_graph(graph, cpu, UPDATABLE)
    library, random = generate_library(plan, "model"), np.random.default_rng(0)
    bounds = StepTable(plan, KernelPool("model", Symbols()), Symbols(), "").learned.bounds
    with open_device(library) as device:
        with pytest.raises(mcutool.BoardError, match="refused its new weights with status 10"):
            device.load_weights(crafted(library, (), random))
        answers = set()
        for _ in range(count):
            device.load_weights(crafted(library, bounds, random))
            answers.add(device.infer(list(map(random.bytes, library.input_bytes))).outputs)
    assert len(answers) > 1


def many_kinds(m):
    source = m.source((1, 3, 4), DType.INT8)
    lstm = recurrent.lstm(m, recurrent.lstm_inputs(m, source, DType.INT8))
    return m.finish(lstm, layers.softmax(m, lstm))


@pytest.mark.parametrize("kind", ["network", "recurrent", DType.INT8, DType.UINT8, DType.INT16])
def test_crafted_blobs_make_no_bad_access_under_the_sanitizers(kind):
    m = Maker("crafted")
    graph = {"network": lambda: graph_of(network()), "recurrent": lambda: many_kinds(m)}.get(
        kind, lambda: random_graph(m, kind, 8)
    )()
    # Numbers that no model has together may overflow. They must not reach an address.
    flags = (
        "-O1",
        "-fsanitize=address,undefined",
        "-fno-sanitize=signed-integer-overflow,shift",
        "-fno-sanitize-recover=all",
    )
    gcc = need_program("gcc")
    run_crafted(graph, GENERIC, lambda library: open_host(build_host(library, gcc, flags)), 40)


def test_crafted_blobs_keep_the_assembly_inside_its_arena():
    board = load_board("nrf52")
    run_crafted(
        graph_of(network()), board.cpu, lambda each: open_emulator(build_firmware(each, board)), 20
    )
