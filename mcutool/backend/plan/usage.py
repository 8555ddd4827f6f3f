"""Says what takes a plan's RAM and flash, and what would take less."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mcutool.backend.plan.plan import Plan
from mcutool.ir.graph import Array, DType, Origin
from mcutool.ir.graph.role import Role
from mcutool.ir.program import Buffer, Storage, Struct, Variant

_LISTED = 3

Row = tuple[int, str]
"""A number of bytes, and what takes them."""


@dataclass(frozen=True)
class Usage:
    heading: str
    rows: tuple[Row, ...]
    advice: tuple[str, ...]
    """Each completes "To make it smaller, ..."."""

    @property
    def nbytes(self) -> int:
        return sum(nbytes for nbytes, _ in self.rows)

    def describe(self, *more: Row) -> str:
        rows = [(f"{nbytes:,}", what) for nbytes, what in (*self.rows, *more) if nbytes]
        width = max((len(figure) for figure, _ in rows), default=0)
        return "\n".join(
            [self.heading, *(f"  {figure:>{width}} B  {what}" for figure, what in rows)]
        )


def ram_usage(plan: Plan) -> Usage:
    """A breakdown of the arena and the state."""
    alive = [buffer for buffer, times in plan.lifetimes.items() if plan.peak_time in times]
    held = sorted((*alive, *plan.state), key=lambda buffer: -buffer.nbytes)
    rows = [(buffer.nbytes, _describe(buffer, plan)) for buffer in held[:_LISTED]]
    rows.append((sum(buffer.nbytes for buffer in held[_LISTED:]), "smaller tensors"))
    rest = plan.ram_bytes - sum(nbytes for nbytes, _ in rows)
    rows.append((rest, "gaps and padding" if rest > 0 else "shared, as outputs overwrite inputs"))
    layers = _name(plan.peak_layers) or "the model's inputs or outputs"
    heading = f"The peak is at {layers}, where RAM holds:"
    return Usage(heading, tuple(rows), tuple(_ram_advice(plan, held[:_LISTED])))


def _describe(buffer: Buffer, plan: Plan) -> str:
    sides = {"input": plan.program.inputs, "output": plan.program.outputs}
    for side, ports in sides.items():
        for port in ports:
            if port.view.buffer is buffer:
                return f"the {side} {port.tensor.label}, {port.tensor.describe()}"
    return f"{'the state ' * (buffer.storage is Storage.STATE)}{buffer.label}"


def _name(layers: Sequence[Origin]) -> str:
    if len(layers) > _LISTED:
        return f"{layers[0]} to {layers[-1]}, which run together"
    return " + ".join(map(str, layers))


def _ram_advice(plan: Plan, largest: Sequence[Buffer]) -> Iterator[str]:
    program = plan.program
    if not largest or largest[0].role is Role.TRAINING_STATE:
        return
    ports = (*program.inputs, *program.outputs)
    views = [o.view for step in program.steps for o in step.operands if not o.is_scratch]
    views += [port.view for port in ports]
    yield from _narrowing(view.dtype for view in views if view.buffer is largest[0])
    if program.keeps_inputs and not program.external:
        yield "leave out --keep-inputs"
    if any(port.view.buffer in largest for port in program.inputs):
        yield "give the model a smaller input"
        if largest[0] is program.inputs[0].view.buffer and not program.keeps_inputs:
            yield "take its input by rows with --row-input"
    if plan.peak_layers:
        yield "give those layers fewer channels or a larger stride"
    elif any(port.view.buffer in largest for port in program.outputs):
        yield "give the model a smaller output"


def flash_usage(plan: Plan) -> Usage:
    """A breakdown of the weights and tables, without padding. Equal constants count once."""
    seen: set[bytes] = set()
    by_layers: Counter[tuple[Origin, ...]] = Counter()
    for step in plan.program.steps:
        for content in {values.tobytes() for values in _constants(step.routine)} - seen:
            seen.add(content)
            by_layers[step.origins] += len(content)
    largest = dict(by_layers.most_common(_LISTED))
    rows = [(nbytes, _name(layers) or "the model's outputs") for layers, nbytes in largest.items()]
    rows.append((by_layers.total() - sum(largest.values()), "other layers"))
    if (store := plan.program.training_state) and store.data is not None:
        rows.append((store.data.nbytes, "the weights from which training starts"))
    advice = _flash_advice(plan, next(iter(largest), ()))
    return Usage("Flash holds the constants of:", tuple(rows), tuple(advice))


def _constants(struct: Struct) -> Iterator[Array]:
    for member in struct.members():
        value = getattr(struct, member.name)
        if not member.is_stored or value is None:
            continue
        if isinstance(value, Struct):
            yield from _constants(value)
        elif member.pointer:
            yield value
        elif member.access:
            views = value if member.is_list else [value]
            yield from (view.stored() for view in views if view.is_constant)


def _flash_advice(plan: Plan, largest: tuple[Origin, ...]) -> Iterator[str]:
    steps = plan.program.steps
    if any(isinstance(step.routine, Variant) and step.routine.is_costly for step in steps):
        yield "use --optimize balanced, since the kernels of --optimize speed trade flash for time"
    kernels = (step.kernel for step in steps if step.origins == largest)
    weights = max((a for k in kernels for a in _constants(k)), key=lambda a: a.nbytes, default=None)
    if weights is not None:
        yield from _narrowing([DType.of(weights)])
    yield "give those layers fewer weights"


def _narrowing(types: Iterable[DType]) -> Iterator[str]:
    shares = {DType.FLOAT32: "a quarter", DType.FLOAT16: "half", DType.INT16: "half"}
    if dtype := next((each for each in types if each in shares), None):
        yield f"quantise the model to int8, which takes {shares[dtype]} of what {dtype} does"
