"""The plan of a process: code that squares its amplitudes and sums helicities and colours."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from polvbs.amplitudes import steps
from polvbs.amplitudes.colour import Flow, colour_sum
from polvbs.amplitudes.graph import STRONG, Graph, Node, Program, Term
from polvbs.amplitudes.recursion import Decay, Label, Recursion
from polvbs.amplitudes.rules import Model
from polvbs.events.table import Order

_POWERS = {"ew": (0,), "qcd": (2,), "all": (0, 2), "interference": (0, 2)}
_STATES_IN = {"X": "0Tmp", "T": "Tmp", "0": "0", "m": "m", "p": "p"}


@dataclass(frozen=True)
class Plan:
    program: Program
    flows: tuple[Flow, ...]
    """The leading colour flows. A plan that is asked for flows has an output for each."""


def _by_flow(
    graph: Graph, amplitudes: dict[Label, Node], powers: Sequence[int]
) -> dict[int, dict[Flow, Node]]:
    """For each set of helicities and each flow, the coherent sum of these amplitudes."""
    terms: dict[int, dict[Flow, list[Term]]] = defaultdict(lambda: defaultdict(list))
    for label, node in amplitudes.items():
        if label.strong in powers:
            strong: Term = (steps.add_scaled, (node, STRONG), 1)
            term = strong if label.strong else (steps.add_scalar, (node,), 1)
            terms[label.helicities][label.colour.closed].append(term)
    return {
        helicities: {flow: graph.total(each) for flow, each in flows.items()}
        for helicities, flows in terms.items()
    }


def _square(graph: Graph, amplitudes: dict[Label, Node], order: Order) -> Node:
    sides = ((0,), (2,)) if order == "interference" else (_POWERS[order],) * 2
    left, right = (_by_flow(graph, amplitudes, powers) for powers in sides)
    factors: dict[tuple[Node, ...], float] = defaultdict(float)
    for helicities, flows in left.items():
        for (flow, a), (other, b) in product(flows.items(), right.get(helicities, {}).items()):
            factors[min(a, b), max(a, b)] += colour_sum(flow, other) * len(set(sides))
    return graph.total((steps.overlap, pair, factor) for pair, factor in factors.items())


@lru_cache(maxsize=4096)
def build_plan(
    pdg_ids: tuple[int, ...],
    decays: tuple[Decay, ...],
    model: Model,
    order: Order,
    outputs: tuple[str, ...] | None,
) -> Plan | None:
    """The plan for all-outgoing `pdg_ids`, or None if there is no diagram.

    Each of `outputs` has a letter for each polarised decay: X (unpolarised), 0, T, m or p.
    With `outputs` None, they are instead the squares of the leading colour flows.
    """
    letters = set("".join(outputs or ()))
    states = "0mp" if letters & set("mp") else "0T" if letters & set("0T") else ""
    powers = _POWERS[order]
    recursion = Recursion(pdg_ids, decays, model, max(powers), states)
    graph = recursion.graph
    amplitudes = {k: node for k, node in recursion.amplitudes().items() if k.strong in powers}
    if not amplitudes:
        return None
    leading = {label: node for label, node in amplitudes.items() if not label.traced}
    flows = tuple(dict.fromkeys(label.colour.closed for label in leading))
    if outputs is None:
        sums = _by_flow(graph, leading, powers).values()
        nodes = [
            graph.total((steps.overlap, (each[flow],) * 2, 1) for each in sums if flow in each)
            for flow in flows
        ]
    else:
        nodes = [
            _square(graph, {k: node for k, node in amplitudes.items() if _within(k, name)}, order)
            for name in outputs
        ]
    return Plan(graph.program(nodes), flows)


def _within(label: Label, output: str) -> bool:
    pairs = zip(label.states, output, strict=False)
    return all(state in _STATES_IN[letter] for (_, state), letter in pairs)
