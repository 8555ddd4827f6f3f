"""A model that trains gives the same inference in slices as whole."""

import subprocess

import numpy as np

import mcutool
from mcutool import Quantized, Training
from tests.helpers.checks import SANITIZED, STRICT
from tests.helpers.needs import need_program

CALLER = r"""
#include <string.h>
#include "net.h"

static net_t whole, sliced;
static NET_ALIGNED uint8_t arena[NET_ARENA_BYTES], other[NET_ARENA_BYTES];

int main(void)
{
    int status = net_init(&whole, arena, sizeof arena) | net_init(&sliced, other, sizeof other);
    for (int value = 1; status == 0 && value < 128; value++) {
        memset(net_input(&whole, 0), value, NET_INPUT_0_BYTES);
        memset(net_input(&sliced, 0), value, NET_INPUT_0_BYTES);
        while ((status = net_invoke_slice(&sliced)) == NET_STATUS_UNFINISHED) {
        }
        status |= net_invoke(&whole);
        status |= memcmp(net_output(&whole, 0), net_output(&sliced, 0), NET_OUTPUT_0_BYTES);
    }
    /* Other weights end the inference that is under way. */
    status |= net_invoke_slice(&sliced) != NET_STATUS_UNFINISHED;
    status |= net_restore_checkpoint(&sliced, net_save_checkpoint(&whole), NET_CHECKPOINT_BYTES);
    return status != 0 || net_next_step(&sliced) != 0;
}
"""


def test_a_later_slice_leaves_alone_what_has_replaced_the_mode(tmp_path):
    """Logits are moved into range after the mode is read. Large, close ones show a lost bit."""
    b, classes = mcutool.ModelBuilder("net"), 32
    x = b.input((1, 4), dtype=Quantized(0.37, 0))
    weights, bias = np.full((classes, 4), 23.1), np.linspace(0, 40, classes)
    logits = b.dense(x, weights, weight_layout="OI", bias=bias, dtype=Quantized(0.05, 0))
    mcutool.generate(b.finish(logits), tmp_path, cpu="generic", training=Training())
    (tmp_path / "main.c").write_text(CALLER)
    command = [need_program("gcc"), *STRICT, *SANITIZED, "main.c", "net.c", "-o", "caller"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "caller"], check=False).returncode == 0
