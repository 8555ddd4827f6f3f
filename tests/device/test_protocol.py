"""The harness against the real runner, over a wire that misbehaves on request."""

import itertools
import random
import secrets
from contextlib import closing

import pytest

from mcutool.device.emulator import Machine
from mcutool.device.harness import Device, Timeouts, frame, open_host, session
from mcutool.device.harness.link import Link
from mcutool.device.harness.protocol import LOCATION, READ_BYTES, REPLY_FLAG, Command, ReplyStatus
from mcutool.device.toolchain import build_host
from mcutool.support.errors import BoardError
from tests.device.models import (
    RUNNING_SUM,
    SAMPLE_BYTES,
    SANITIZED,
    assert_sums_correctly,
    running_sum_firmware,
)
from tests.helpers.needs import need_program

RESULT = (Command.INVOKE | REPLY_FLAG, ReplyStatus.DONE)


class Bench:
    """A wire to the emulated board. All bytes pass through `to_board` or `to_host`."""

    name = "the bench"

    def __init__(self):
        self.firmware = running_sum_firmware("nrf52", None)
        self.to_board = self.to_host = bytes
        self._unread = bytearray()
        self._machine = self._power_on()

    def connect(self, **timeouts) -> Device:
        return Device(Link(self, Timeouts(**timeouts)), self.firmware)

    def restart(self):
        self.close()
        self._machine = self._power_on()

    def close(self):
        self._machine.close()

    def send(self, data):
        arriving = self.to_board(data)  # This may restart the board.
        self._machine.receive(arriving)

    def receive(self):
        data = bytes(self._unread)
        self._unread.clear()
        return self.to_host(data)

    def _power_on(self):
        return Machine(self.firmware.board, self.firmware.image, self._unread.extend, 120)


@pytest.fixture
def bench():
    with closing(Bench()) as bench:
        yield bench


def each_packet(change):
    """A filter that puts what `change` returns in the place of each packet. None drops it."""

    def apply(data):
        packets = map(change, frame.Decoder().feed(data))
        return b"".join(frame.encode(packet) for packet in packets if packet)

    return apply


def lose_results(count):
    losses = iter(range(count))
    return each_packet(
        lambda reply: None if (reply[0], reply[5]) == RESULT and next(losses, -1) >= 0 else reply
    )


def test_the_documented_example(bench):
    request = bytes.fromhex("00 02 01 01 01 01 05 AD DE 42 FB 00")
    assert frame.encode(bytes([Command.HELLO, 0, 0, 0, 0])) == request
    bench.send(request)
    ids = bench.firmware.model.source_id + bench.firmware.build_id
    assert bench.receive() == frame.encode(bytes.fromhex(f"81 00000000 00 01 {ids} 00"))


def test_the_decoder_takes_frames_in_any_pieces_and_drops_noise():
    generator = random.Random(0)
    packets = [generator.randbytes(size) for size in range(1, frame.PACKET_BYTES + 1)]
    stream = b"".join(generator.randbytes(100) + frame.encode(packet) for packet in packets)
    decoder = frame.Decoder()
    pieces = (stream[start : start + 7] for start in range(0, len(stream), 7))
    assert [packet for piece in pieces for packet in decoder.feed(piece)] == packets


def test_frames_fill_but_never_exceed_64_bytes(bench):
    requests, replies = [], []
    bench.to_board = lambda data: requests.append(data) or data
    bench.to_host = lambda data: replies.append(data) or data
    assert_sums_correctly(bench.connect())
    assert max(map(len, requests)) == 64
    # For USB's sake, a reply that full has its delimiter twice.
    assert {(len(reply), reply[-2:]) for reply in replies if len(reply) >= 64} == {(65, b"\0\0")}


def test_lost_damaged_and_doubled_bytes_change_no_result(bench):
    generator = random.Random(0)

    def damage_byte(byte):
        damaged = [b"", bytes([byte ^ 1 << generator.randrange(8)]), bytes([byte, byte])]
        return generator.choice(damaged) if generator.random() < 0.003 else bytes([byte])

    bench.to_board = bench.to_host = lambda data: b"".join(map(damage_byte, data))
    assert_sums_correctly(bench.connect(), count=10)


def test_a_repeated_request_runs_the_model_once(bench):
    bench.to_board = lambda data: data * 2
    assert_sums_correctly(bench.connect())


def test_a_running_inference_outlasts_the_retry_limit(bench):
    bench.to_host = lose_results(50)
    assert_sums_correctly(bench.connect(attempts=2))


def test_an_inference_that_never_ends_is_given_up_on(bench):
    bench.to_host = lose_results(50)
    with pytest.raises(BoardError, match="had not finished after 10 s"):
        assert_sums_correctly(bench.connect(inference_seconds=10))


def test_sequence_numbers_wrap(bench, monkeypatch):
    monkeypatch.setattr(secrets, "randbelow", lambda limit: limit - 10)
    bench.to_board = lambda data: data * 2
    assert_sums_correctly(bench.connect())


def test_late_copies_of_old_frames_change_no_result(bench, caplog):
    """They come from an earlier connection too. Only a copy of HELLO can end the session."""
    generator = random.Random(0)

    def with_an_old_frame(old):
        def apply(data):
            late = generator.choice(old) if old and data else b""
            packets = frame.Decoder().feed(data)
            old.extend(frame.encode(packet) for packet in packets if packet[0] != Command.HELLO)
            return late + data

        return apply

    bench.to_board, bench.to_host = with_an_old_frame([]), with_an_old_frame([])
    for _ in range(2):
        assert_sums_correctly(bench.connect())
    assert not caplog.text


def test_a_late_hello_costs_only_a_replay(bench):
    sent = []
    bench.to_board = lambda data: sent.append(data) or (sent[0] + data if len(sent) == 25 else data)
    assert_sums_correctly(bench.connect())


def restart_at(bench, is_due):
    """Restarts the board just before each request for which `is_due(number, command)`."""
    numbers = itertools.count()

    def apply(request):
        if is_due(next(numbers), request[0]):
            bench.restart()
        return request

    bench.to_board = each_packet(apply)


# The second sample's writes are requests 17 to 23. Then come its INVOKE and its reads.
@pytest.mark.parametrize("moments", [{1}, {19}, {24}, {27}, {27, 33}], ids=str)
def test_a_restart_is_caught_up_from(bench, caplog, moments):
    restart_at(bench, lambda number, command: number in moments)
    assert_sums_correctly(bench.connect())
    assert caplog.text.count("restarted") == len(moments)


def test_a_board_that_keeps_restarting_is_given_up_on(bench):
    restart_at(bench, lambda number, command: command == Command.INVOKE)
    with pytest.raises(BoardError, match="cut short, because the bench restarted"):
        assert_sums_correctly(bench.connect())


def test_a_restart_into_other_firmware_is_refused(bench):
    device = bench.connect()
    bench.firmware = running_sum_firmware("nrf52840", None)
    bench.restart()
    with pytest.raises(BoardError, match="stale"):
        assert_sums_correctly(device)


def test_a_run_too_long_to_replay_ends_with_a_restart(bench, monkeypatch):
    monkeypatch.setattr(session, "MOST_REPLAYED", 10)
    device = bench.connect()
    assert_sums_correctly(device)
    bench.restart()
    with pytest.raises(BoardError, match="too long to repeat"):
        assert_sums_correctly(device)
    device.reset()
    assert_sums_correctly(device)


def test_an_inference_whose_result_never_came_leaves_no_trace(bench):
    device = bench.connect(inference_seconds=1)
    bench.to_host = lose_results(50)
    with pytest.raises(BoardError, match="had not finished"):
        assert_sums_correctly(device)
    bench.to_host = bytes
    assert_sums_correctly(device)


def test_boot_noise_is_skipped(bench):
    noise = iter([b"\xff\0\xfebootloader 1.2\r\n" * 20] * 3)
    bench.to_board = bench.to_host = lambda data: next(noise, b"") + data
    assert_sums_correctly(bench.connect())


def test_silence_ends_after_the_set_attempts(bench):
    sent = []
    bench.to_board = lambda data: sent.append(data) or b""
    with pytest.raises(BoardError, match="No answer"):
        bench.connect(attempts=4)
    assert len(sent) == 4


def test_endless_noise_ends_with_a_word_on_the_baud_rate(bench):
    bench.to_host = lambda data: b"login: "
    with pytest.raises(BoardError, match=r"(?s)No answer.*bytes of something else.*baud"):
        bench.connect(reply_seconds=0.001)


def test_another_protocol_version_is_refused(bench):
    bench.to_host = each_packet(lambda reply: reply[:6] + b"\2anything")
    with pytest.raises(BoardError, match="protocol 2"):
        bench.connect()


def test_the_runner_refuses_bad_requests_and_survives_noise_under_sanitizers():
    need_program("gcc")
    bad_requests = [
        (Command.WRITE, b"\1"),
        (Command.WRITE, LOCATION.pack(0, 0) + b"x"),
        (Command.WRITE, LOCATION.pack(2, 0) + b"x"),
        (Command.WRITE, LOCATION.pack(1, SAMPLE_BYTES - 1) + b"xy"),
        (Command.WRITE, LOCATION.pack(1, 2**32 - 1) + b"xy"),
        (Command.READ, LOCATION.pack(0, 0)),
        (Command.READ, LOCATION.pack(3, 0) + b"\1"),
        (Command.READ, LOCATION.pack(2, 1) + b"\4"),
        (Command.READ, LOCATION.pack(0, 0) + bytes([READ_BYTES + 1])),
        (Command.TIME_STEPS, b"\0"),
        (Command.TIME_STEPS, bytes(4)),  # A host program has no counter.
    ]
    with open_host(build_host(RUNNING_SUM, "gcc", SANITIZED)) as device:
        for command, body in bad_requests:
            with pytest.raises(BoardError, match="refused"):
                device._session.request(command, body)
        device._session._link._transport.send(random.Random(0).randbytes(50_000))
        assert_sums_correctly(device)


@pytest.mark.parametrize(
    ("cycles", "clock_hz", "seconds"),
    [(10**6, 64_000_000, 120), (10**9, 8_000_000, 2500), (10**9, None, 1250)],
)
def test_a_slow_inference_is_given_longer(cycles, clock_hz, seconds):
    assert Timeouts.allowing(cycles, clock_hz) == Timeouts(inference_seconds=seconds)
