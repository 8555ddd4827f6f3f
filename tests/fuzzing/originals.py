"""Sound models to damage."""

from dataclasses import replace
from pathlib import Path

from mcutool.formats.writer import write_bytes
from mcutool.ir.graph.squash import squashed_layer
from mcutool.ops.registry import operators
from tests.helpers.graphs import DTYPES, random_graph
from tests.helpers.maker import Maker
from tests.ops.cases import add_case

EXAMPLE = Path(__file__).parents[2] / "examples" / "digits" / "digits.circle"
OPERATORS = [operator for operator in operators().values() if not operator.internal]
_CONTROL_FLOW = [each for each in OPERATORS if each.name in ("IF", "WHILE", "CALL_ONCE")]


def one_layer(operator, random):
    m = Maker(random.random())
    return m.finish(*add_case(m, operator.name, random.choice(operator.forms)))


def original(random, files=(EXAMPLE,)):
    """One of `files`, or a layer of any operator, or a network. Some are squashed."""
    kind = random.choices(("file", "network", "control", "layer"), (1, 1, 2, 16))[0]
    if kind == "file":
        return random.choice(files).read_bytes()
    if kind == "network":
        graph = random_graph(Maker(random.random()), random.choice(DTYPES), blocks=2)
    else:
        graph = one_layer(random.choice(OPERATORS if kind == "layer" else _CONTROL_FLOW), random)
    if random.random() < 0.05:
        graph = replace(graph, layers=(squashed_layer(graph),))
    return write_bytes(graph)
