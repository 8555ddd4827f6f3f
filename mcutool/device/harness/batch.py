"""Streams samples through a program on this computer, with no round trip for each.

firmware/startup/mcu_host_batch.c is the other end, and gives the format.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from mcutool.device.harness.device import Inference, ModelStatusError
from mcutool.device.harness.link import Timeouts
from mcutool.device.harness.process import ProcessTransport, open_program
from mcutool.device.toolchain import HostProgram

_BYTES_AHEAD = 1 << 18
_SAMPLES_AHEAD = 32
"""How far the requests may run ahead of the replies, which bounds the memory of both."""


def infer_in_batch(
    program: HostProgram, samples: Iterable[tuple[bool, Sequence[bytes]]]
) -> Iterator[Inference]:
    """Each sample is whether to reset the model first, and its inputs."""
    model = program.model
    requests = (b"".join((bytes([is_fresh]), *inputs)) for is_fresh, inputs in samples)
    ahead = min(_SAMPLES_AHEAD, 1 + _BYTES_AHEAD // (1 + sum(model.input_bytes)))
    spans = list(itertools.pairwise(itertools.accumulate(model.output_bytes, initial=1)))
    with open_program(program, Timeouts()) as pipes:
        for reply in _exchange(pipes, requests, ahead, 1 + sum(model.output_bytes)):
            if reply[0] != 0:
                raise ModelStatusError(reply[0], pipes.name)
            yield Inference(tuple(reply[start:end] for start, end in spans), None)


def _exchange(
    pipes: ProcessTransport, requests: Iterator[bytes], ahead: int, reply_bytes: int
) -> Iterator[bytes]:
    """There is no timeout: a model's loops are bounded, and a crash closes the pipe."""
    received = bytearray()
    while sent := list(itertools.islice(requests, ahead)):
        pipes.send(b"".join(sent))
        for _ in sent:
            while len(received) < reply_bytes:
                received += pipes.receive()
            yield bytes(received[:reply_bytes])
            del received[:reply_bytes]
