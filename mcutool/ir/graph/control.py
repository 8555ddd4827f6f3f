"""The options of control flow, which hold nested graphs."""

from mcutool.ir.graph.graph import Graph
from mcutool.ir.graph.options import Options


class IfOptions(Options):
    then_subgraph: Graph | None = None
    else_subgraph: Graph | None = None


class WhileOptions(Options):
    cond_subgraph: Graph | None = None
    body_subgraph: Graph | None = None


class CallOnceOptions(Options):
    init_subgraph: Graph | None = None
