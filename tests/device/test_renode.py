"""Images on Renode's models of their chips. It starts slowly, and so only once for each board."""

import os
import struct
from dataclasses import replace
from pathlib import Path

import pytest

import mcutool
from mcutool.device.harness import open_emulator
from mcutool.device.harness.renode_platform import _NO_EFFECT, PLATFORM, platform_files
from mcutool.support.errors import BoardError, ToolchainError, UsageError
from mcutool.targets.architecture import CORTEX_M
from mcutool.targets.board import load_board
from mcutool.targets.board.model import Renode
from tests.device.boards import own_board
from tests.device.models import assert_sums_correctly, running_sum_firmware
from tests.device.test_faults import TRAP, sabotaged
from tests.helpers.needs import need_program

H7 = "nucleo-h753zi"
posix = pytest.mark.skipif(os.name != "posix", reason="needs shell scripts")


def naming(platform, uart):
    return "[flash]", f'[renode]\nplatform = "{platform}"\nuart = "{uart}"\n[flash]'


def test_the_h753_passes_with_its_own_weights_and_with_new_ones(example):
    need_program("renode")
    verdict = mcutool.test(example, board=H7, samples=1, update=[example])
    assert (verdict.on, verdict.passed, len(verdict.updates)) == ("emulator", True, 1)
    assert verdict.timing.method == "instructions"


def test_the_nrf52840_image_runs(tmp_path):
    need_program("renode")
    board = load_board(
        own_board(tmp_path, "nrf52840", naming("platforms/cpus/nrf52840.repl", "uart0"))
    )
    with open_emulator(replace(running_sum_firmware("nrf52840", None), board=board)) as device:
        assert board.emulator == "renode"
        assert_sums_correctly(device)


def test_the_f429_image_counts_and_faults_as_in_qemu_on_a_platform_in_its_folder(tmp_path):
    need_program("renode"), need_program(CORTEX_M.qemu)
    folder = own_board(tmp_path, "nucleo-f429zi", naming("mine.repl", "usart3"))
    (folder / "mine.repl").write_text('using "platforms/cpus/stm32f429.repl"\n')
    firmware, seen = sabotaged("nucleo-f429zi", None), {}
    for board in firmware.board, load_board(folder):
        with open_emulator(replace(firmware, board=board)) as device:
            before = device.infer([struct.pack("<f", -0.5)])
            with pytest.raises(BoardError, match=r"undefined instruction\. It was in layer 1"):
                device.infer([struct.pack("<f", TRAP)])
            seen[board.emulator] = before, device.infer([struct.pack("<f", -0.5)])
    assert seen["renode"] == seen["qemu"]
    assert all(
        each.cycles and each.outputs == (struct.pack("<f", 0.25),) for each in seen["renode"]
    )


def test_without_renode_the_remedy_has_ways_that_need_no_install(monkeypatch, tmp_path):
    firmware = running_sum_firmware(H7, None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolchainError, match="needs Renode") as caught, open_emulator(firmware):
        pass
    assert all(words in caught.value.remedy for words in ("renode-cli", "--on host", "nrf52840"))


@posix
@pytest.mark.parametrize(
    ("script", "error", "words"),
    [
        ("echo 'no dotnet' >&2; exit 1", ToolchainError, "(?s)did not start.*no dotnet"),
        (
            'read one; read two; printf "(a) $one\\nError E04: no type\\n(b) $two\\n"',
            UsageError,
            r"stm32h753\.repl:\nError E04: no type\n",
        ),
    ],
)
def test_what_stops_renode_is_reported(monkeypatch, tmp_path, script, error, words):
    firmware = running_sum_firmware(H7, None)
    write(tmp_path, {"renode": f"#!/bin/sh\n{script}\n", firmware.board.renode.platform: ""})
    (tmp_path / "renode").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(error, match=words), open_emulator(firmware):
        pass


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def copied(folder: Path, platform):
    board = replace(load_board(H7), folder=folder / "board", renode=Renode(platform, "uart"))
    return platform_files(board, [folder / "renode"], 64)


def test_a_platform_is_copied_with_all_that_it_names_and_nothing_to_download(tmp_path):
    write(
        tmp_path,
        {
            "board/a.repl": 'using "cpus/b.repl"\n',
            "renode/a.repl": "hidden by the board's own",
            "renode/cpus/b.repl": 'using "./c.repl"\nrcc: Python\n    filename: "rcc.py"\n',
            "renode/cpus/c.repl": "dwt: Miscellaneous.DWT @ sysbus 0\n  ApplySVD @https://a.invalid\n",
            "renode/rcc.py": "request.Value = 1",
        },
    )
    assert copied(tmp_path, "a.repl") == {
        PLATFORM: b'using "./part0.repl"\ndwt: { frequency: 64 }\n',
        "part0.repl": b'using "part1.repl"\n',
        "part1.repl": b'using "part2.repl"\nrcc: Python\n    filename: "part3.py"\n',
        "part2.repl": b"dwt: Miscellaneous.DWT @ sysbus 0\n  " + _NO_EFFECT + b"\n",
        "part3.py": b"request.Value = 1",
    }


def test_a_missing_platform_says_where_it_was_sought(tmp_path):
    with pytest.raises(UsageError, match=r"needs a\.repl, which is in none of .*board, .*renode"):
        copied(tmp_path, "a.repl")
