"""What a model's header tells a user's C and C++."""

import subprocess

import numpy as np
import pytest

import mcutool
from mcutool.ir.graph import DType, Quantization
from tests.helpers.checks import STRICT, simulate
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_program

NAME = '*/ #error "\\\n??/ /* \x1b1 \u202e имя %s'

DESCRIBE = r"""
#include <cstdio>
#include <type_traits>
#include "net.h"

static_assert(std::is_same<NET_INPUT_0_TYPE, int8_t>::value, "");
static_assert(std::is_same<NET_OUTPUT_0_TYPE, float>::value, "");
static_assert(NET_OUTPUT_0_ELEMENTS == 6 && NET_OUTPUT_0_BYTES == 24, "");
static_assert(NET_INPUT_0_SCALE == 0.1f && 1-NET_INPUT_0_ZERO_POINT == 4, "");
static_assert(NET_OUTPUT_0_SCALE == 1.0f && NET_OUTPUT_0_ZERO_POINT == 0, "");
constexpr int shape[NET_INPUT_0_RANK] = NET_INPUT_0_SHAPE;
static_assert(shape[0] == 2 && shape[1] == 3, "");

int main()
{
    static net_t model;
    static NET_ALIGNED uint8_t arena[NET_ARENA_BYTES];
    std::fputs(NET_INPUT_0_NAME, stdout);
    return net_init(&model, arena, sizeof arena) || net_invoke(&model);
}
"""

CONVERT = """
#include <stdio.h>
#include "net.h"

int main(void)
{
    float real;
    while (fread(&real, sizeof real, 1, stdin)) {
        const NET_INPUT_0_TYPE element = net_quantize_input_0(real);
        const float both[] = {(float)element, net_dequantize_output_0(element)};
        fwrite(both, sizeof both, 1, stdout);
    }
    return 0;
}
"""


def generate(graph, folder):
    mcutool.generate(save(graph, folder / "net.circle"), folder, cpu="generic")


def test_cplusplus_learns_each_tensor_and_calls_the_model(tmp_path):
    m = Maker()
    whole = m.input((2, 3), DType.INT8, Quantization.of(0.1, -3), name=NAME)
    generate(m.finish(m.layer("DEQUANTIZE", [whole], dtype=DType.FLOAT32)), tmp_path)
    (tmp_path / "main.cpp").write_text(DESCRIBE)
    subprocess.run([need_program("gcc"), *STRICT, "-c", "net.c"], cwd=tmp_path, check=True)
    flags = "-std=c++11", *STRICT[1:], "-Wold-style-cast", "-Wdouble-promotion"
    subprocess.run([need_program("g++"), *flags, "main.cpp", "net.o"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"]) == NAME.encode()


@pytest.mark.parametrize("level", ["-O0", "-Ofast"])
@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", -7), ("uint8", 200), ("int16", 0)])
def test_conversions_equal_the_simulators(tmp_path, dtype, zero_point, level):
    dtype, quantization = DType(dtype), Quantization.of(0.3, zero_point)
    ties = np.arange(-600, 600, dtype=np.float32) * np.float32(0.15)
    ends = np.float32([np.nan, -np.nan, np.inf, -np.inf, 3e38, -3e38, 1e9, -1e9, 1e4, -1e4, -0.0])
    reals = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), ends])
    m = Maker()
    elements = m.layer("QUANTIZE", [m.input(reals.shape)], dtype=dtype, quantization=quantization)
    there_and_back = m.finish(elements, m.layer("DEQUANTIZE", [elements], dtype=DType.FLOAT32))
    (expected,) = simulate(there_and_back, [[reals]])

    m = Maker()
    generate(m.finish(m.input((1,), dtype, quantization)), tmp_path)
    (tmp_path / "main.c").write_text(CONVERT)
    subprocess.run([need_program("gcc"), *STRICT, level, "main.c"], cwd=tmp_path, check=True)
    actual = subprocess.check_output([tmp_path / "a.out"], input=reals.tobytes())
    np.testing.assert_array_equal(np.frombuffer(actual, np.float32).reshape(-1, 2).T, expected)


def test_steps_are_commented_with_their_layers(tmp_path):
    m = Maker()
    generate(m.finish(m.layer("ABS", [m.input((3,))], name="head/size")), tmp_path)
    lines = (tmp_path / "net.c").read_text().splitlines()
    assert [line for line in lines if line.startswith("/* Step 0: ") and "head/size" in line]
    assert [line for line in lines if "[0] = " in line and "&mcu_layer0_" in line]
