"""What models are timed on, and what is made of the times. No test depends on a speed."""

import numpy as np
import pytest

from onnxfuse.worker.notes import Notes
from onnxfuse.worker.original import Original
from onnxfuse.worker.request import Setup
from onnxfuse.worker.roles import Role
from onnxfuse.worker.timing.bench import Bench
from onnxfuse.worker.timing.race import Speed, has_enough
from onnxfuse.worker.timing.workload import from_middle, of_sets
from onnxfuse.worker.tuning.plan import Site
from onnxfuse.worker.tuning.profile import shares_of_time
from onnxfuse.worker.tuning.reference import Reference
from tests.models.catalogue import EXPORTS
from tests.quantize.judge import save_samples
from tests.quantize.nets import Net


def bench_of(path, folder):
    original = Original(Setup.parse({"original": path, "folder": folder}), Notes(folder))
    return original, Bench(original)


@pytest.mark.parametrize("export", EXPORTS, ids=str)
def test_a_cache_means_generation_and_each_step_runs_once(export, tmp_path):
    original, bench = bench_of(export.path, tmp_path)
    workload = bench.workload(from_middle(export.feeds()))
    cache = next((value for value in original.inputs if value.role == Role.CACHE), None)
    assert workload.words.startswith("generation") == bool(cache)
    if not cache:
        return
    runs = [run for each in workload.rounds for run in each]
    sizes = {(f["input_ids"].shape[1], f[cache.name].shape[cache.cache_axis]) for f, _ in runs}
    prompt, *pasts = [past or length for length, past in sorted(sizes, key=lambda s: s[1])]
    assert prompt <= 32
    assert pasts == list(range(prompt, prompt + len(pasts)))
    assert workload.words.endswith(f"prompt of {prompt} tokens, then {len(pasts)} steps")
    assert sum(weight for _, weight in workload.rounds[0]) == 1 + len(pasts)
    for feed, _ in workload.rounds[-1]:
        bench.runner.call(feed)()


def test_a_long_prompt_is_cut_to_32_tokens_and_128_steps_follow(tmp_path):
    [export] = [each for each in EXPORTS if str(each).startswith("llama")]
    feed = export.feeds()[0]
    feed["input_ids"] = np.tile(feed["input_ids"], 50)
    workload = bench_of(export.path, tmp_path)[1].workload([feed])
    assert workload.words == "generation with a prompt of 32 tokens, then 128 steps"
    assert np.array_equal(workload.typical["input_ids"], feed["input_ids"][:, :32])


def test_typical_sets_come_first_and_a_round_stays_short():
    feeds = from_middle([{"x": np.zeros(size)} for size in (900, 1, 5, 3, 2, 4, 6, 7)])
    assert [len(feed["x"]) for feed in feeds[:3]] == [5, 3, 7]
    assert len(feeds) == 8
    assert of_sets(feeds, lambda _: 0.1).words == "2 inputs such as 5"
    assert of_sets(feeds, lambda _: None) is None


def test_the_spread_holds_the_truth_and_noise_is_no_win():
    random = np.random.default_rng(0)

    def race(truth):
        return Speed.of(*(random.lognormal(0, 0.08, 6) * factor for factor in (truth, 1)))

    assert sum(abs((speed := race(2)).speedup - 2) <= speed.spread for _ in range(400)) >= 360
    assert sum(race(2).beats(race(2)) for _ in range(400)) <= 16
    assert sum(race(3.3).beats(race(2)) for _ in range(400)) >= 380


@pytest.mark.parametrize(("spread", "rounds"), [(0.04, 10), (0.1, 12), (0.4, 36)])
def test_a_restless_machine_gets_more_rounds(spread, rounds):
    speeds = [Speed(1, 2, 0.04), Speed(1, 2, spread)]
    assert next(done for done in range(1, 99) if has_enough(speeds, done, 5, 12)) == rounds


def test_the_profile_finds_each_site_behind_the_runtimes_rewrites(tmp_path):
    net = Net()
    x = net.given("x", "B", 96)
    first = net.op("MatMul", x, net.matrix(96, 96))
    second = net.op("MatMul", net.op("Add", first, net.noise(96)), net.matrix(96, 96))
    path = tmp_path / "model.onnx"
    path.write_bytes(net.finish(net.op("Tanh", second), 2).model().SerializeToString())
    original, bench = bench_of(path, tmp_path)
    sites = [Site("product", 96, 96, 0, "f", "f", False, v) for v in ([first], [second], ["none"])]
    workload = bench.workload([net.feed(B=512)])
    shares = shares_of_time(path, sites, workload, original.setup.provider, bench.options())
    assert (shares > 0).tolist() == [True, True, False]
    assert shares.sum() < 1


def test_a_file_too_large_to_measure_whole_is_measured_all_through(tmp_path):
    net, path = Net(), tmp_path / "m.onnx"
    path.write_bytes(net.finish(net.op("Relu", net.rows(2))).model().SerializeToString())
    feeds = [{"x": np.full((1, 256, 2), place, np.float32)} for place in range(300)]
    fields = {"original": path, "folder": tmp_path, "inputs": save_samples(tmp_path, feeds)}
    original = Original(Setup.parse(fields), Notes(tmp_path))
    reference = Reference(original, Bench(original), splits=True, room_bytes=2**30)
    assert len(reference.held_out) == 16
    assert {trial.feed["x"].max() // 100 for trial in reference.held_out} == {0, 1, 2}
