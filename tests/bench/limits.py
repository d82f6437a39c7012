"""Says whether onnxfuse's results are as fast on one input as they must be."""

from collections.abc import Iterator, Mapping, Sequence

from .contenders import ORIGINAL, TWIN, Contender
from .latency import noise, speed_up
from .workloads import Workload

Seconds = Mapping[str, Sequence[float]]


def best_correct_peer(contenders: Sequence[Contender], seconds: Seconds) -> str | None:
    correct = [c.name for c in contenders if c.role == "peer" and c.verdict.equal]
    return max(correct, key=lambda name: speed_up(seconds[ORIGINAL], seconds[name]), default=None)


def misses(ours: Contender, least: float, peer: str | None, seconds: Seconds) -> Iterator[str]:
    if not ours.verdict.equal:
        yield f"{ours.name} is wrong"
        return
    if speed_up(seconds[ORIGINAL], seconds[ours.name]) < least:
        yield f"{ours.name} below {least}"
    margin = noise(seconds[ORIGINAL], seconds[TWIN])
    if peer and speed_up(seconds[peer], seconds[ours.name]) < 1 - margin:
        yield f"{ours.name} behind {peer}"


def verdict(workload: Workload, contenders: Sequence[Contender], seconds: Seconds) -> str:
    least = {"ours": workload.least, "assuming": workload.least_assuming}
    peer = best_correct_peer(contenders, seconds)
    missed = [
        miss
        for contender in contenders
        if contender.role in least
        for miss in misses(contender, least[contender.role], peer, seconds)
    ]
    return f"**no** ({'; '.join(missed)})" if missed else "yes"
