"""Runs libFuzzer, with ASan and UBSan, on the runner's frames and commands. It needs clang.

python -m tests.fuzzing.runner -max_total_time=60
"""

import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from mcutool.device.harness.protocol import Command

_COUNTERS_AND_OBSERVER = 3
_RUNNER = Path(__file__).parents[2] / "firmware" / "runner"
_FLAGS = (
    "-O1",
    "-g",
    "-fsanitize=fuzzer,address,undefined",
    "-fno-sanitize-recover=all",
    "-D__SANITIZE_ADDRESS__",  # Older clangs leave it out.
)


def _session():
    """An input with each command in it, since chance is slow to halt an inference."""
    crc_breakpoint = struct.pack("<HIHBI", 0, 0, 8, 0, 0)
    float_breakpoint = struct.pack("<HIHBI", 1, 104, 8, 150, 0)
    bodies = {
        Command.WRITE: [struct.pack("<HI4s", 1, 0, b"data")],
        Command.READ: [struct.pack("<HIB", 1, 0, 4)],
        Command.TIME_STEPS: [bytes(4)],
        Command.CHECK: [crc_breakpoint, float_breakpoint],
        Command.PEEK: [struct.pack("<IB", 0, 4)],
    }
    requests = [bytes([each]) + body for each in Command for body in bodies.get(each, [b""])]
    return bytes([_COUNTERS_AND_OBSERVER]) + b"".join(bytes([len(r)]) + r for r in requests)


def fuzz_runner(*options):
    """Passes `options` to libFuzzer, and returns its exit status."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "fuzzer"
        sources = [Path(__file__).with_suffix(".c"), *sorted(_RUNNER.glob("*.c"))]
        subprocess.run(["clang", *_FLAGS, f"-I{_RUNNER}", *sources, "-o", program], check=True)
        found = Path(folder) / "found"
        found.mkdir()
        (found / "session").write_bytes(_session())
        return subprocess.run([program, found, "-max_len=512", "-timeout=10", *options]).returncode


if __name__ == "__main__":
    raise SystemExit(fuzz_runner(*sys.argv[1:]))
