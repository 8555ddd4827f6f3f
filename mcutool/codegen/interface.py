"""What the firmware round a library takes its inputs and outputs to mean.

None of it shows in the code, so new weights could change it unnoticed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from mcutool.ir.graph import Graph, short_name
from mcutool.samples.remembered import Preparation, Remembered


@dataclass(frozen=True)
class Interface:
    """Each by what it describes. What a model does not remember is left out."""

    orders: dict[str, tuple[str, ...]] = field(default_factory=dict)
    preparations: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, graph: Graph) -> Self:
        remembered = Remembered.of(graph.metadata)
        preparations: dict[str, str] = {}
        orders = {
            "inputs": tuple(tensor.name for tensor in graph.inputs),
            "outputs": tuple(tensor.name for tensor in graph.outputs),
        }
        for number, name in enumerate(orders["inputs"]):
            known = remembered.inputs.get(name, Preparation())
            orders[f"columns of input {number}"] = known.headings
            preparations |= {f"{what} of input {number}": how for what, how in _described(known)}
        for number, name in enumerate(orders["outputs"]):
            orders[f"classes of output {number}"] = tuple(remembered.labels.get(name, ()))
        return cls({what: names for what, names in orders.items() if names}, preparations)

    def differences(self, new: "Interface") -> Iterator[str]:
        """Exporters make up names, so one may change. It may not move to another place."""
        for what, names in self.orders.items():
            others = new.orders.get(what, ())
            for place, (name, other) in enumerate(zip(names, others, strict=False)):
                if other != name and name in others:
                    yield (
                        f"among the {what}, {short_name(name)!r} has moved "
                        f"from place {place} to {others.index(name)}"
                    )
        for what, how in self.preparations.items():
            if (other := new.preparations.get(what, how)) != how:
                yield f"the {what} is {other}, and was {how}"


def _described(known: Preparation) -> Iterator[tuple[str, str]]:
    options = known.options
    if options.scales_pixels:
        numbers = options.pixel_range or (0, 1), options.mean or (0,), options.std or (1,)
        ends, mean, std = (",".join(f"{number:g}" for number in each) for each in numbers)
        yield "form of the pixels", f"{options.channel_order} in {ends}, less {mean}, over {std}"
    if known.sample_rate:
        yield "sample rate", f"{known.sample_rate} Hz"
    if options.audio_peak:
        yield "audio peak", f"{options.audio_peak:g}"
