import pytest

from mcutool.device.harness import ModelStatusError, Timeouts, open_host
from mcutool.device.toolchain import build_host
from mcutool.support.errors import BoardError, InputError
from tests.device.models import (
    RUNNING_SUM,
    SANITIZED,
    STRICT_WARNINGS,
    assert_sums_correctly,
    toy,
)
from tests.helpers.needs import need_program


def build_sanitized(library):
    need_program("gcc")
    return build_host(library, "gcc", SANITIZED)


def test_the_built_in_compiler_builds_a_program_that_answers():
    with open_host(build_host(RUNNING_SUM, flags=STRICT_WARNINGS)) as device:
        assert_sums_correctly(device)
        device.reset()
        assert_sums_correctly(device)


def test_a_model_may_have_no_tensors_and_no_arena():
    with open_host(build_sanitized(toy())) as device:
        inference = device.infer([])
    assert inference.outputs == ()
    assert inference.cycles is None


def test_the_arena_starts_full_of_junk():
    with open_host(build_sanitized(toy(outputs=[256]))) as device:
        (untouched,) = device.infer([]).outputs
    assert len(set(untouched)) > 128


def test_bad_inputs_and_statuses_leave_the_device_usable():
    with open_host(build_sanitized(toy("return *IN(uint8_t, 0);", inputs=[1]))) as device:
        with pytest.raises(InputError, match=r"\[1\] bytes, not of \[2\]"):
            device.infer([b"ab"])
        with pytest.raises(ModelStatusError) as caught:
            device.infer([b"\3"])
        assert caught.value.status == 3
        device.infer([b"\0"])


def test_a_failed_init_is_reported():
    program = build_sanitized(toy(init_status=2))
    with pytest.raises(BoardError, match="init function failed with status 2"), open_host(program):
        pass


@pytest.mark.parametrize(
    ("body", "report"),
    [
        ("OUT(uint8_t, 0)[16] = 1;", "global-buffer-overflow"),
        ("*OUT(int, 0) = *IN(int, 0) + INT32_MAX;", "signed integer overflow"),
    ],
    ids=["fatal", "survived"],
)
def test_a_sanitizers_report_reaches_the_error(body, report):
    program = build_sanitized(toy(body, inputs=[4], outputs=[16]))
    with pytest.raises(BoardError, match=report), open_host(program) as device:
        device.infer([b"\1\0\0\0"])


def test_a_hung_program_is_given_up_on():
    program = build_sanitized(toy("for (;;) {}"))
    timeouts = Timeouts(reply_seconds=0.02, attempts=1000, inference_seconds=0.1)
    with (
        pytest.raises(BoardError, match="had not finished"),
        open_host(program, timeouts) as device,
    ):
        device.infer([])
