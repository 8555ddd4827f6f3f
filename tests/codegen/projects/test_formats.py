"""Each format is built as its README says, and its README's call gives the simulator's results."""

import json
import re
import subprocess
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import serial

import mcutool
from mcutool.codegen.projects import Format
from mcutool.ir.graph import DType
from mcutool.support.resources import FIRMWARE
from mcutool.targets.architecture import RISCV
from tests.codegen.projects.machine import MACHINE, run_on
from tests.helpers import layers
from tests.helpers.bridge import bridge, cortex_m4
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_module, need_program

# Every project holds two libraries, one of which has two models.
LIBRARIES = {"kws": ["kws"], "left_and_right": ["left", "right"]}

# Stand-ins for the few commands of these SDKs that a library calls.
ZEPHYR = """
add_library(zephyr_interface INTERFACE)
target_link_libraries(firmware PRIVATE zephyr_interface)
function(zephyr_include_directories)
  target_include_directories(zephyr_interface INTERFACE ${ARGV})
endfunction()
macro(zephyr_library_named name)
  set(library ${name})
  add_library(${name} STATIC)
  target_link_libraries(firmware PRIVATE ${name})
endmacro()
function(zephyr_library_sources)
  target_sources(${library} PRIVATE ${ARGV})
endfunction()
foreach(module kws left_and_right)
  set(ZEPHYR_CURRENT_MODULE_DIR ${CMAKE_SOURCE_DIR}/${module})
  add_subdirectory(${module}/zephyr)
endforeach()
"""
ZEPHYR_KCONFIG = """
config CPU_HAS_FPU
    def_bool y
config MULTITHREADING
    def_bool y
config FPU
    bool "FPU"
    depends on CPU_HAS_FPU
config FPU_SHARING
    bool "Sharing"
    depends on FPU && MULTITHREADING
rsource "zephyr/Kconfig"
"""
SCANNING = """
enable_language(ASM)
file(GLOB units */src/*.c */src/*.S)
file(GLOB folders */src)
target_sources(firmware PRIVATE ${units})
target_include_directories(firmware PRIVATE ${folders})
"""
ESP_IDF = """
function(idf_component_register)
  cmake_parse_arguments(given "" "" "SRCS;INCLUDE_DIRS" ${ARGV})
  get_filename_component(name ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  add_library(${name} STATIC ${given_SRCS})
  target_include_directories(${name} PUBLIC ${given_INCLUDE_DIRS})
  target_link_libraries(firmware PRIVATE ${name})
endfunction()
add_subdirectory(kws)
add_subdirectory(left_and_right)
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    types = {"kws": DType.FLOAT32, "left": DType.INT8, "right": DType.INT8}
    return {
        name: save(layers.small_network(Maker(seed), dtype), folder / f"{name}.circle")
        for seed, (name, dtype) in enumerate(types.items())
    }


@pytest.fixture(scope="module")
def check(models):
    """C for `int check(void)`, which returns 0 if every README's call agrees with the simulator."""
    head, body = "#include <stdint.h>\n", ""
    for name, path in models.items():
        (tensor,) = mcutool.load(path).inputs
        sample = np.random.default_rng(0).integers(-3, 4, tensor.shape).astype(tensor.dtype)
        (expected,) = mcutool.run(path, [sample])
        assert len(np.unique(expected)) > 1
        kind, tolerance = ("float", 1e-4) if sample.dtype.kind == "f" else ("int8_t", 0)
        head += f"int start_{name}(void), run_{name}(const void *, void *);\n"
        body += f"""{{
            static const {kind} input[] = {{{str(sample.ravel().tolist())[1:-1]}}};
            static const float expected[] = {{{str(expected.ravel().tolist())[1:-1]}}};
            {kind} output[{expected.size}];
            if (start_{name}() != 0 || run_{name}(input, output) != 0) {{ return 1; }}
            for (int i = 0; i < {expected.size}; i++) {{
                if (!(__builtin_fabsf(output[i] - expected[i]) <= {tolerance})) {{ return 2; }}
            }}
        }}"""
    return f"{head}int check(void) {{ {body} return 0; }}\n"


def snippet(library, language):
    readme = (library / "README.md").read_text()
    return re.search(rf"```{language}\n(.*?)```", readme, re.S)[1]


def generate_both(models, folder, format, cpu, **options):
    for library, names in LIBRARIES.items():
        paths = [models[name] for name in names]
        mcutool.generate(paths, folder / library, cpu=cpu, format=format, **options)


def write_program(folder, check):
    """Returns its files."""
    (folder / "main.c").write_text(f"{check}int main(void) {{ return check(); }}\n")
    for library in LIBRARIES:
        (folder / f"call_{library}.c").write_text(snippet(folder / library, "c"))
    return ["main.c", *(f"call_{library}.c" for library in LIBRARIES)]


def run(*command, cwd=None):
    subprocess.run(command, cwd=cwd, check=True, timeout=120, stdin=subprocess.DEVNULL)


def build_with_cmake(folder, check, commands, *options):
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(product C)\n"
        f"add_executable(firmware {' '.join(write_program(folder, check))})\n{commands}"
    )
    need_program("ninja")
    run(need_program("cmake"), "-GNinja", "-S", folder, "-B", folder / "build", *options)
    run("cmake", "--build", folder / "build")
    return folder / "build" / "firmware"


def build_with_gcc(folder, check, units, includes):
    sources = [*write_program(folder, check), *units]
    run(need_program("gcc"), *(f"-I{path}" for path in includes), *sources, cwd=folder)
    return folder / "a.out"


@pytest.mark.parametrize("external_io", [False, True])
def test_plain_lists_what_to_compile(models, check, tmp_path, external_io):
    settings = mcutool.Settings(external_io=external_io)
    generate_both(models, tmp_path, "plain", "generic", settings=settings)
    units = [
        f"{library}/{unit}"
        for library in LIBRARIES
        for unit in re.findall(r"^- `(.*)`$", (tmp_path / library / "README.md").read_text(), re.M)
    ]
    aligned = re.sub(r"(input\[\]|output\[\d+\])", r"\1 __attribute__((aligned(16)))", check)
    run(build_with_gcc(tmp_path, aligned, units, LIBRARIES))


@pytest.mark.parametrize("external_io", [False, True])
def test_the_call_of_a_model_in_training_has_only_its_own_ports(example, tmp_path, external_io):
    options = {"settings": mcutool.Settings(external_io=external_io), "cpu": "generic"}
    mcutool.generate(example, tmp_path / "plain", **options)
    mcutool.generate(example, tmp_path / "learning", training=mcutool.Training(), **options)
    assert snippet(tmp_path / "learning", "c") == snippet(tmp_path / "plain", "c")


def test_cmake_builds_as_a_subdirectory_for_this_computer(models, check, tmp_path):
    folder = tmp_path / "my product"
    generate_both(models, folder, "cmake", "generic")
    commands = "".join(snippet(folder / library, "cmake") for library in LIBRARIES)
    run(build_with_cmake(folder, check, commands))


def test_cmake_builds_as_a_subdirectory_for_a_cortex_m4(models, check, tmp_path):
    generate_both(models, tmp_path, "cmake", "cortex-m4")
    commands = "".join(snippet(tmp_path / library, "cmake") for library in LIBRARIES)
    need_program("arm-none-eabi-gcc")
    toolchain = f"-DCMAKE_TOOLCHAIN_FILE={MACHINE / 'cortex-m4.cmake'}"
    run(*cortex_m4(build_with_cmake(tmp_path, check, commands, toolchain)))


def test_zephyr_modules_are_on_by_default(models, check, tmp_path):
    generate_both(models, tmp_path, "zephyr", "generic")
    options = []
    for library in LIBRARIES:
        module = (tmp_path / library / "zephyr" / "module.yml").read_text()
        path = tmp_path / library / re.search(r"kconfig: (.*)", module)[1]
        kconfig = need_module("kconfiglib").Kconfig(str(path))
        assert not kconfig.warnings
        options += [f"-DCONFIG_{s.name}={s.str_value}" for s in kconfig.unique_defined_syms]
    run(build_with_cmake(tmp_path, check, ZEPHYR, *options))


@pytest.mark.parametrize(("cpu", "value"), [("cortex-m55", "y"), ("cortex-m4", "n")])
def test_a_zephyr_module_turns_the_fpu_on_for_helium(models, tmp_path, cpu, value):
    mcutool.generate(models["left"], tmp_path, cpu=cpu, format="zephyr")
    (tmp_path / "Kconfig").write_text(ZEPHYR_KCONFIG)
    kconfig = need_module("kconfiglib").Kconfig(str(tmp_path / "Kconfig"))
    assert [kconfig.syms[name].str_value for name in ("FPU", "FPU_SHARING")] == [value] * 2
    assert not kconfig.warnings


def test_esp_idf_components_register_their_sources(models, check, tmp_path):
    generate_both(models, tmp_path, "esp-idf", "generic")
    run(build_with_cmake(tmp_path, check, ESP_IDF))


PICO_SDK = MACHINE / "pico"


def test_pico_sdk_libraries_join_a_project_without_their_programs(models, check, tmp_path):
    generate_both(models, tmp_path, "pico-sdk", "generic")
    commands = f"include({PICO_SDK.as_posix()}/pico_sdk_init.cmake)\npico_sdk_init()\n"
    commands += "".join(snippet(tmp_path / library, "cmake") for library in LIBRARIES)
    run(build_with_cmake(tmp_path, check, commands))
    assert not (tmp_path / "build" / "kws" / "test_kws").exists()


def test_a_pico_sdk_folder_builds_a_program_that_serves_mcutool_test(models, tmp_path):
    both = [models["left"], models["right"]]
    mcutool.generate(both, tmp_path, cpu="generic", format="pico-sdk")
    need_program("ninja")
    build = tmp_path / "build"
    run(
        need_program("cmake"), "-GNinja", "-S", tmp_path, "-B", build, f"-DPICO_SDK_PATH={PICO_SDK}"
    )
    run("cmake", "--build", build)
    with bridge(build / "test_right") as url:
        verdict = mcutool.test(models["right"], cpu="generic", port=url, flash=False, samples=1)
    assert (verdict.passed, verdict.timing.cycles) == (True, 3 * 125)


def build_for_riscv(folder, check, commands, *options):
    """With a GCC that has no C library, into a program whose status is QEMU's."""
    need_program(RISCV.gcc)
    toolchain = f"-DCMAKE_TOOLCHAIN_FILE={MACHINE / 'rv32imc.cmake'}"
    image = build_with_cmake(folder, check, commands, toolchain, f"-DFIRMWARE={FIRMWARE}", *options)
    assert b"mcu_rv32_rescale" in image.read_bytes()
    quiet = "-display", "none", "-monitor", "none", "-serial", "none"
    return need_program(RISCV.qemu), "-machine", "virt", "-bios", "none", "-kernel", image, *quiet


@pytest.mark.parametrize("cpu", ["generic", "rv32imac"])
def test_an_esp_idf_component_takes_the_tuned_kernels_on_risc_v(models, check, tmp_path, cpu):
    generate_both(models, tmp_path, "esp-idf", cpu)
    assert not (tmp_path / "kws" / "riscv").exists()  # Floats have no such kernels.
    commands = f"enable_language(ASM)\n{ESP_IDF}"
    run(*build_for_riscv(tmp_path, check, commands, "-DCONFIG_IDF_TARGET_ARCH_RISCV=y"))


def test_the_risc_v_half_of_a_component_is_the_code_for_that_cpu(models, tmp_path):
    for cpu in "generic", "rv32imc":
        mcutool.generate(models["left"], tmp_path / cpu, cpu=cpu, format="esp-idf", runner=True)
    half = tmp_path / "generic" / "riscv"
    files = [path.relative_to(half) for path in half.rglob("*.*")]
    assert {"left.h", "left_kernels.S", "mcu_runner.c"} <= {path.name for path in files}
    assert all((half / f).read_bytes() == (tmp_path / "rv32imc" / f).read_bytes() for f in files)


@pytest.mark.parametrize("format", ["cmake", "zephyr", "arduino", "platformio"])
def test_the_other_formats_build_for_risc_v(models, check, tmp_path, format):
    generate_both(models, tmp_path, format, "rv32imc")
    if format == "cmake":
        commands = "".join(snippet(tmp_path / library, "cmake") for library in LIBRARIES)
    elif format == "zephyr":
        enabled = "".join(f"set(CONFIG_MCUTOOL_{name.upper()} y)\n" for name in LIBRARIES)
        commands = f"enable_language(ASM)\n{enabled}{ZEPHYR}"
    else:
        commands = SCANNING
    run(*build_for_riscv(tmp_path, check, commands))


def test_platformio_libraries_build_from_src(models, check, tmp_path):
    generate_both(models, tmp_path, "platformio", "generic")
    for library, names in LIBRARIES.items():
        manifest = json.loads((tmp_path / library / "library.json").read_text())
        assert (manifest["name"], manifest["headers"]) == (library, [f"{n}.h" for n in names])
    units = tmp_path.glob("*/src/**/*.[cS]")
    run(build_with_gcc(tmp_path, check, units, tmp_path.glob("*/src")))


@pytest.fixture(scope="module")
def sketchbook(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sketchbook")
    generate_both(models, folder / "libraries", "arduino", "cortex-m4")
    return folder


def upload(sketchbook, sketch):
    """Builds a sketch with Arduino's builder, and serves it from QEMU."""
    build = sketchbook / f"build_{sketch.name}"
    build.mkdir()
    need_program("arm-none-eabi-g++")
    run(
        *(need_program("arduino-builder"), "-fqbn", "machine:arduino:m4"),
        *("-hardware", MACHINE.parent, "-hardware", "/usr/share/arduino-builder", "-tools", build),
        *("-libraries", sketchbook / "libraries", "-build-path", build),
        sketch / f"{sketch.name}.ino",
    )
    return bridge(*cortex_m4(build / "sketch.elf"))


def first_line(url):
    with serial.serial_for_url(url, timeout=20) as port:
        port.readline()  # Opening the port may have cut this one.
        return port.readline().decode().strip()


@pytest.mark.parametrize(("library", "name"), [("kws", "kws"), ("left_and_right", "right")])
def test_arduino_serves_mcutool_test(models, sketchbook, library, name):
    sketch = sketchbook / "libraries" / library / "examples" / f"test_{name}"
    with upload(sketchbook, sketch) as url:
        assert mcutool.test(models[name], cpu="cortex-m4", port=url, flash=False, samples=1).passed


def test_arduino_example_runs_beside_another_library(sketchbook):
    example = sketchbook / "libraries" / "kws" / "examples" / "run_kws"
    sketch = sketchbook / "both"
    sketch.mkdir()
    (sketch / "both.ino").write_text((example / "run_kws.ino").read_text())
    (sketch / "other.cpp").write_text(snippet(sketchbook / "libraries" / "left_and_right", "c"))
    with upload(sketchbook, sketch) as url:
        assert first_line(url) == "Status 0 after 0 us"


HARD_FPU = "-mfloat-abi=hard -mfpu=fpv4-sp-d16"


@pytest.mark.parametrize(
    ("cpu", "for_c", "for_assembly", "machine"),
    [
        pytest.param("cortex-m0plus", "", "", "mps2-an386", id="Adafruit SAMD21"),
        pytest.param("cortex-m4", HARD_FPU, HARD_FPU, "mps2-an386", id="Adafruit SAMD51"),
        ("cortex-m7", "-mfloat-abi=hard -mfpu=fpv5-d16", "", "mps2-an500"),
        ("cortex-m55", "-mfloat-abi=hard", "-mcpu=cortex-m55", "mps3-an547"),
    ],
)
def test_arduino_needs_no_cpu_options_for_the_assembler(
    models, check, tmp_path, cpu, for_c, for_assembly, machine
):
    generate_both(models, tmp_path, "arduino", cpu)
    gcc, assembly = need_program("arm-none-eabi-gcc"), tmp_path.glob("*/src/*.S")
    run(gcc, *for_assembly.split(), "-Wa,--fatal-warnings", "-c", *assembly, cwd=tmp_path)
    units = [*write_program(tmp_path, check), *tmp_path.glob("*/src/*.c"), *tmp_path.glob("*.o")]
    flags = f"-mcpu={cpu}", "-mthumb", *for_c.split(), "-Wl,--fatal-warnings"
    includes = (f"-I{path}" for path in tmp_path.glob("*/src"))
    assert run_on(machine, tmp_path, *flags, *includes, *units, MACHINE / "startup.c") == 0


@pytest.mark.parametrize("name", ["kws", "left"])
def test_an_arduino_library_still_refuses_too_small_a_core(models, tmp_path, name):
    mcutool.generate(models[name], tmp_path, cpu="cortex-m4", format="arduino")
    command = [need_program("arm-none-eabi-gcc"), "-mcpu=cortex-m0plus", "-E", f"src/{name}.c"]
    assert b"DSP extension" in subprocess.run(command, cwd=tmp_path, capture_output=True).stderr


def test_a_core_with_a_16_bit_int_is_refused(example, tmp_path):
    mcutool.compile(example, cpu="generic").generate(tmp_path, name="kws", format="arduino")
    command = [need_program("gcc"), "-E", "-U__INT_MAX__", "-D__INT_MAX__=32767", "src/kws.c"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "needs an int of 32 bits" in result.stderr


@pytest.mark.parametrize("format", get_args(Format))
def test_a_format_holds_the_runner_once_if_asked(cli, example, format):
    arguments = ["generate", example, "--cpu", "generic", "--format", format, "-o", "out"]
    status, printed, _ = cli(*arguments, "--runner")
    assert status == 0
    assert Path(re.search(r"Wrote (\S+)", printed)[1]).is_file()
    # An ESP-IDF component builds one of its two halves.
    assert len(list(Path("out").rglob("mcu_runner.c"))) == (2 if format == "esp-idf" else 1)
    assert cli(*arguments)[0] == 0
    assert any(Path("out").rglob("mcu_runner.c")) == (format in ("arduino", "pico-sdk"))


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"format": "esp-idf", "cpu": "cortex-m4"}, "--cpu generic"),
        ({"format": "esp-idf", "board": "nrf52"}, "--cpu generic"),
        ({"format": "cmake", "cpu": "generic", "name": "test"}, "--name"),
        ({"format": "pico-sdk", "cpu": "cortex-m7"}, "cortex-m0plus for a Pico"),
        ({"format": "pico-sdk", "board": "pico", "name": "pico_time"}, "--name"),
        ({"format": "keil", "cpu": "generic"}, "plain, cmake"),
    ],
    ids=str,
)
def test_refusals_write_nothing(example, tmp_path, options, remedy):
    with pytest.raises(mcutool.UsageError, match=remedy):
        mcutool.generate(example, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
