"""Small libraries with the generated C API, written directly so that they need no compiler."""

import functools
import random
from collections.abc import Sequence
from itertools import accumulate

from mcutool.codegen.library import Library
from mcutool.device.harness import Device
from mcutool.device.toolchain import Firmware, build_firmware
from mcutool.targets.board import load_board

_HEADER = """\
#include <stddef.h>
#include <stdint.h>
#define TOY_ALIGNED __attribute__((aligned(16)))
{defines}
typedef struct {{
    uint8_t *arena;
    uint32_t state;
}} toy_t;
int toy_init(toy_t *model, void *arena, size_t size);
void toy_reset(toy_t *model);
int toy_invoke(toy_t *model);
int toy_invoke_observed(toy_t *model, void (*observer)(void *, int), void *user);
void *toy_input(toy_t *model, int index);
const void *toy_output(const toy_t *model, int index);
"""

_SOURCE = """\
#include "toy.h"
static const size_t offsets[] = {{{offsets}}};
#define IN(type, index) ((type *)toy_input(model, index))
#define OUT(type, index) ((type *)toy_input(model, TOY_INPUT_COUNT + index))
{preamble}
int toy_init(toy_t *model, void *arena, size_t size)
{{
    (void)size;
    model->arena = arena;
    return {init_status};
}}
void toy_reset(toy_t *model) {{ model->state = 0; }}
void *toy_input(toy_t *model, int index) {{ return model->arena + offsets[index]; }}
const void *toy_output(const toy_t *model, int index)
{{
    return model->arena + offsets[TOY_INPUT_COUNT + index];
}}
int toy_invoke(toy_t *model)
{{
    (void)model;
    {body}
    return 0;
}}
int toy_invoke_observed(toy_t *model, void (*observer)(void *, int), void *user)
{{
    observer(user, 0);
    return toy_invoke(model);
}}
"""


def toy(
    body: str = "",
    inputs: Sequence[int] = (),
    outputs: Sequence[int] = (),
    preamble: str = "",
    init_status: int = 0,
) -> Library:
    """A library whose invoke function is `body`, with tensors of the given sizes in bytes."""
    offsets = [0, *accumulate(size + -size % 16 for size in (*inputs, *outputs))]
    macros = {
        "FINGERPRINT": 0,
        "ARENA_BYTES": offsets[-1],
        "INPUT_COUNT": len(inputs),
        "OUTPUT_COUNT": len(outputs),
        **{f"INPUT_{index}_BYTES": size for index, size in enumerate(inputs)},
        **{f"OUTPUT_{index}_BYTES": size for index, size in enumerate(outputs)},
    }
    defines = "\n".join(f"#define TOY_{name} {value}" for name, value in macros.items())
    source = _SOURCE.format(
        offsets=", ".join(map(str, offsets)), preamble=preamble, init_status=init_status, body=body
    )
    files = {"toy.h": _HEADER.format(defines=defines), "toy.c": source}
    return Library(
        "toy", files, tuple(inputs), tuple(outputs), offsets[-1], constant_bytes=0, fingerprint="0"
    )


STRICT_WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror")
SANITIZED = ("-O1", "-fsanitize=address,undefined", *STRICT_WARNINGS)
SAMPLE_BYTES = 300

# Gives its input reversed, nothing, and the sum of every byte since a reset: so it shows a byte
# out of place, and an inference that ran twice. `weight` has to be copied from flash at start-up.
RUNNING_SUM = toy(
    """
    for (int i = 0; i < TOY_INPUT_1_BYTES; i++) {
        OUT(uint8_t, 0)[i] = IN(uint8_t, 1)[TOY_INPUT_1_BYTES - 1 - i];
        model->state += IN(uint8_t, 1)[i] * weight + bias;
    }
    *OUT(uint32_t, 2) = model->state;
    """,
    inputs=[0, SAMPLE_BYTES],
    outputs=[SAMPLE_BYTES, 0, 4],
    preamble="static volatile uint32_t weight = 1, bias;",
)


def running_sum_outputs(samples: Sequence[bytes]) -> list[tuple[bytes, ...]]:
    totals = accumulate(map(sum, samples))
    return [
        (sample[::-1], b"", total.to_bytes(4, "little"))
        for sample, total in zip(samples, totals, strict=True)
    ]


@functools.cache
def running_sum_firmware(board: str = "nrf52", cc: str | None = None) -> Firmware:
    return build_firmware(RUNNING_SUM, load_board(board), cc)


def random_samples(count: int) -> list[bytes]:
    """Rich in zeros, which framing has to escape."""
    generator = random.Random(count)
    weights = [64] + [1] * 255
    return [bytes(generator.choices(range(256), weights, k=SAMPLE_BYTES)) for _ in range(count)]


def assert_sums_correctly(device: Device, count: int = 3) -> None:
    samples = random_samples(count)
    outputs = [device.infer([b"", sample]).outputs for sample in samples]
    assert outputs == running_sum_outputs(samples)


MULTIPLY_ADD = toy(
    "*OUT(float, 0) = IN(float, 0)[0] * IN(float, 0)[1] + IN(float, 0)[2];", [12], [4]
)
