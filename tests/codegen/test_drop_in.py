"""Generated folders in a user's own firmware: with their flags, and beside other models."""

import functools
import re
import shutil
import subprocess

import numpy as np
import pytest

import mcutool
from mcutool.ir.graph import DType
from mcutool.ops.registry import operators
from mcutool.options.settings import Settings
from tests.helpers import layers, recurrent
from tests.helpers.checks import STRICT, simulate
from tests.helpers.firmware import Project, arm_compiler, m4
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_program
from tests.ops.cases import add_case


def lstm(m):
    source = m.source((1, 3, 4), DType.INT8)
    return m.finish(recurrent.lstm(m, recurrent.lstm_inputs(m, source, DType.INT8)))


def real(m):
    graph = layers.small_network(m, DType.FLOAT32)
    return m.finish(*graph.outputs, layers.softmax(m, graph.outputs[0]))


NETWORKS = {"cnn": layers.small_network, "real": real, "lstm": lstm}


@functools.cache
def model(name):
    m = Maker(name)
    graph = NETWORKS[name](m)
    return graph, m.inputs_for(graph)


def saved(folder, *names):
    return [save(model(name)[0], folder / f"{name}.circle") for name in names]


def together(folder, *names, cpu="cortex-m4"):
    mcutool.generate(saved(folder, *names), folder / "models", cpu=cpu)
    arena_bytes = f"{names[-1].upper()}_ARENA_BYTES"
    return Project(folder, {name: model(name) for name in names}, arena_bytes)


def test_the_stateful_model_depends_on_its_state():
    graph, (first, second, _) = model("lstm")
    assert not np.array_equal(simulate(graph, [first, second])[1], simulate(graph, [second])[0])


@pytest.mark.parametrize("flattened", [False, True])
def test_separately_generated_models_take_turns_in_one_image(tmp_path, flattened):
    for path in saved(tmp_path, "lstm", "cnn"):
        files = {*mcutool.generate(path, tmp_path / path.stem, cpu="cortex-m4").files} - {
            "README.md"
        }
        assert all(name.startswith(path.stem) for name in files)
        for name in files if flattened else ():
            shutil.move(tmp_path / path.stem / name, tmp_path)
    models = {name: model(name) for name in ("lstm", "cnn")}
    project = Project(tmp_path, models, "LARGER(LSTM_ARENA_BYTES, CNN_ARENA_BYTES)")
    project.check_on_m4("gcc", "hard", "-O2")


@pytest.mark.parametrize(
    "build",
    [
        "gcc soft -O0",
        "gcc softfp -Os -ffp-contract=fast",
        "gcc hard -O3 -ffp-contract=fast",
        "clang soft -O2",
        "clang softfp -O0",
        "clang hard -Oz -ffp-contract=fast",
    ],
)
def test_models_generated_together_take_turns_under_any_flags(tmp_path, build):
    together(tmp_path, "cnn", "real", "lstm").check_on_m4(*build.split())


def test_portable_c_runs_on_rv32(tmp_path):
    together(tmp_path, "cnn", "real", "lstm", cpu="generic").check_on_rv32("-O2")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_weights_and_kernels_go_to_the_chosen_sections(tmp_path, compiler):
    project = together(tmp_path, "cnn", "real")
    sections = {"MCU_CODE": ".fast", "MCU_WEIGHTS": ".far", "REAL_WEIGHTS": ".other"}
    macros = (f'-D{macro}_SECTION="{section}"' for macro, section in sections.items())
    project.check_on_m4(compiler, "hard", "-O1", *macros)

    def sections_of(pattern):
        return {section for name, _, section in project.symbols() if re.match(pattern, name)}

    assert sections_of("mcu_cnn_layer(?!.*_params)") == {".far"}
    assert sections_of("mcu_real_layer(?!.*_params)") == {".other"}
    assert sections_of("cnn_and_real_") == {".fast"}
    assert sections_of("mcu_(?!cnn_|real_|steps|ends_slice)") == {".fast"}


def test_a_second_model_of_the_same_layers_adds_no_kernel(tmp_path):
    def kernels(*names):
        folder = tmp_path / str(len(names))
        mcutool.generate(saved(tmp_path, "cnn") * len(names), folder, cpu="cortex-m4", name=names)
        project = Project(folder, dict.fromkeys(names, model("cnn")), "A_ARENA_BYTES")
        project.check_on_m4("gcc", "hard", "-O1")
        pattern = re.compile(r"(?:(a_and_b_|a_)|mcu_)(?!(?:[ab]_)?layer)(\w+_layer\d+)")
        found = ((pattern.match(name), size) for name, size, _ in project.symbols())
        return sorted((bool(match[1]), match[2], size) for match, size in found if match)

    alone = kernels("a")
    assert {is_assembly for is_assembly, _, _ in alone} == {False, True}
    assert kernels("a", "b") == alone


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_no_flag_fuses_floats_on_the_way_to_an_integer(tmp_path, compiler):
    m, outputs = Maker(), []
    for name in ("ADD_N", "INSTANCE_NORM", "L2_POOL_2D", "RESIZE_BILINEAR", "RMS_NORM", "ROPE"):
        for form in operators()[name].forms:
            outputs += add_case(m, name, form) if "-> float" not in str(form) else ()
    mcutool.generate(save(m.finish(*outputs), tmp_path / "m.circle"), tmp_path, cpu="generic")
    flags = *m4("hard"), "-mcpu=cortex-m7", "-O2", "-ffp-contract=fast", "-S", "-o", "-"
    code = subprocess.check_output([*arm_compiler(compiler), *flags, tmp_path / "m.c"], text=True)
    assert "vmul.f32" in code
    assert not re.findall(r"vfn?m[as]", code)


def test_fast_math_leaves_an_integer_model_exact(tmp_path):
    together(tmp_path, "cnn", "lstm").check_on_m4("gcc", "hard", "-O1", "-ffast-math")


@pytest.mark.parametrize(
    "build", ["gcc -Ofast", "gcc -funsafe-math-optimizations", "clang -ffast-math"]
)
def test_fast_math_is_refused_for_a_float_model(tmp_path, build):
    mcutool.generate(saved(tmp_path, "real"), tmp_path, cpu="generic")
    compiler, flag = build.split()
    command = [*arm_compiler(compiler), *m4("hard"), "-E", tmp_path / "real.c", flag]
    assert b"-fno-fast-math" in subprocess.run(command, capture_output=True).stderr
    subprocess.run([*command, "-fno-fast-math"], capture_output=True, check=True)


INTERLEAVED = """
#include <string.h>
#include "lstm.h"
#include "cnn.h"
#define CHECK(condition) if (!(condition)) return __LINE__

typedef struct {
    LSTM_ALIGNED uint8_t arena[LSTM_ARENA_BYTES];
    LSTM_ALIGNED int8_t input[LSTM_INPUT_0_BYTES];
    LSTM_ALIGNED int8_t output[LSTM_OUTPUT_0_BYTES];
    lstm_t model;
} job_t;

static void start(job_t *job, int seed)
{
    lstm_init(&job->model, job->arena, sizeof job->arena);
    lstm_bind_input(&job->model, 0, job->input, sizeof job->input);
    lstm_bind_output(&job->model, 0, job->output, sizeof job->output);
    for (int i = 0; i < LSTM_INPUT_0_BYTES; i++) job->input[i] = (int8_t)(seed * (i + 1));
}

static int interruptions;
static void interrupt(void *job, int step)
{
    (void)step;
    interruptions += lstm_invoke(&((job_t *)job)->model) == LSTM_STATUS_OK;
}

int main(void)
{
    static job_t outer, inner, alone;
    start(&outer, 37);
    start(&inner, 91);
    CHECK(!lstm_invoke_observed(&outer.model, interrupt, &inner) && interruptions > 1);
    CHECK(memcmp(outer.output, inner.output, sizeof outer.output));
    start(&alone, 37);
    CHECK(!lstm_invoke(&alone.model) && !memcmp(alone.output, outer.output, sizeof alone.output));
    start(&alone, 91);
    while (interruptions--) CHECK(!lstm_invoke(&alone.model));
    CHECK(!memcmp(alone.output, inner.output, sizeof alone.output));
    return 0;
}
"""


def test_an_inference_may_interrupt_another_of_the_same_model(tmp_path):
    settings = Settings(external_io=True)
    mcutool.generate(saved(tmp_path, "lstm", "cnn"), tmp_path, cpu="generic", settings=settings)
    (tmp_path / "main.c").write_text(INTERLEAVED)
    subprocess.run([need_program("gcc"), *STRICT, *tmp_path.glob("*.c")], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0


def test_every_header_gives_the_one_arena_size(cli, tmp_path):
    paths = saved(tmp_path, "lstm", "real")
    own = [mcutool.compile(path, cpu="generic").arena_bytes for path in paths]
    assert own[0] < own[1]
    names = "--name", "a", "--name", "b"
    status, out, _ = cli("generate", *paths, "--cpu", "generic", *names, "-o", "c")
    assert status == 0
    for name, used in zip("ab", own, strict=True):
        header = (tmp_path / "c" / f"{name}.h").read_text()
        assert f"_ARENA_BYTES {own[1]}\n" in header
        assert f"_ARENA_USED_BYTES {used} " in header
        assert f"{name} uses {used:,} B" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "would both be called 'digits'"),
        ("--name kws --name KWS", "would both be called 'kws'"),
        ("--name kws", "once for each model"),
        ("--name a --name b --runner", "serves one model"),
    ],
)
def test_models_that_cannot_share_a_folder_are_refused(cli, example, tmp_path, options, message):
    status, _, err = cli(
        "generate", example, example, "--cpu", "generic", "-o", "c", *options.split()
    )
    assert status == 2
    assert message in err
    assert not (tmp_path / "c").exists()


def test_the_state_of_all_models_must_fit_the_board(tmp_path):
    m = Maker()
    inputs = recurrent.svdf_inputs(m, m.source((1, 2), DType.FLOAT32), *[DType.FLOAT32] * 2, 1, 400)
    path = save(m.finish(recurrent.svdf(m, inputs)), tmp_path / "m.circle")
    state_bytes = mcutool.generate(path, tmp_path / "c", board="microbit").state_bytes
    names = [f"m{number}" for number in range(16384 // state_bytes + 1)]
    with pytest.raises(mcutool.DoesNotFitError, match="together"):
        mcutool.generate([path] * len(names), tmp_path / "c", board="microbit", name=names)
