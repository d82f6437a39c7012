"""The sites whose error the samples do not show, so that no drift would ever speak against them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from onnxfuse.worker.flow import Flow
from onnxfuse.worker.tuning.plan import FLOAT, Site, Ties


@dataclass(frozen=True)
class Coverage:
    sites: list[Site]  # Those that do not show have no choice but float.
    ties: Ties = ()
    idle: int = 0  # How many no sample ran, and nothing stands in for.

    @staticmethod
    def of(sites: list[Site], ran: Collection[int], hidden: Collection[int]) -> "Coverage":
        """Each branch of a merged decoder has the same weights, so one can stand for the other."""
        shown = {index for index in ran if index not in hidden}
        able = (index for index in sorted(shown, reverse=True) if sites[index].choices != FLOAT)
        leaders = {(sites[i].kind, sites[i].source): i for i in able}
        free = [i for i, site in enumerate(sites) if site.choices != FLOAT and i not in hidden]
        others = {i: leaders.get((sites[i].kind, sites[i].source)) for i in free if i not in ran}
        ties = tuple((index, leader) for index, leader in others.items() if leader is not None)
        return Coverage(
            [site if i in shown else replace(site, choices=FLOAT) for i, site in enumerate(sites)],
            ties,
            len(others) - len(ties),
        )

    def notes(self) -> list[str]:
        notes = {
            "get the precision of others with the same weights, and their own drift is not"
            " measured": self.ties,
            "stay in float": self.idle,
        }
        return [
            f"No held-out sample takes some branch of the model. Its sites {words}."
            for words, applies in notes.items()
            if applies
        ]


def hidden_sites(
    sites: Sequence[Site], flow: Flow, judged: Collection[str], unjudged: Collection[str]
) -> set[int]:
    """Those that lead only to outputs that cannot be compared."""
    hidden = _sources(unjudged, flow) - _sources(judged, flow)
    return {index for index, site in enumerate(sites) if hidden.intersection(site.values)}


def _sources(outputs: Collection[str], flow: Flow) -> set[str]:
    inputs: dict[str, list[str]] = {}
    for node in flow.nodes:  # An If's output has a producer for each branch.
        for name in node.output if node.op_type not in ("Shape", "Size") else ():
            inputs.setdefault(name, []).extend(node.input)
    found, pending = set(outputs), list(outputs)
    while pending:
        new = set(inputs.get(pending.pop(), ())) - found - {""}
        found |= new
        pending += new
    return found
