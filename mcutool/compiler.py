"""The pipeline, from a graph to a checked memory plan."""

from mcutool.cpu import GENERIC, Cpu
from mcutool.graph import Graph
from mcutool.lowering import lower
from mcutool.passes import run_passes
from mcutool.plan import Plan, plan_memory
from mcutool.variants.select import select_variants


def compile_graph(graph: Graph, cpu: Cpu = GENERIC) -> Plan:
    return plan_memory(select_variants(lower(run_passes(graph)), cpu))
