"""The inputs that each model is timed on, and the speed-up that onnxfuse must reach on them."""

from dataclasses import dataclass

from .feeds import Batch

NO_SLOWER = 0.98
# Without promises about the inputs, the form that speeds up grouped-query decoding costs a
# little on the prompt.
GROUPED_PROMPT = 0.93


@dataclass(frozen=True)
class Workload:
    """An input, and the least speed-up over the original without and with `--assume`."""

    batch: Batch
    least: float = NO_SLOWER

    @property
    def least_assuming(self) -> float:
        return max(self.least, NO_SLOWER)


def tokens(rows: int, sequence: int) -> Batch:
    return Batch(f"{rows} x {sequence}", rows, sequence)


def prompt(sequence: int) -> Batch:
    return Batch(f"prompt of {sequence}", rows=1, sequence=sequence)


def decode(past: int) -> Batch:
    return Batch(f"decode, past {past:,}", rows=1, sequence=1, past=past)


SENTENCES = Batch("32 sentences", rows=32, sequence=0, padding="right", is_text=True)
IMAGE = Batch("one image", rows=1, sequence=1)

WORKLOADS = {
    "minilm": (Workload(tokens(1, 16), 1.15), Workload(tokens(1, 256)), Workload(tokens(8, 128))),
    "bert": (Workload(tokens(1, 16)), Workload(tokens(1, 384))),
    "embedder": (Workload(tokens(1, 16)), Workload(tokens(1, 256)), Workload(SENTENCES, 1.5)),
    "classifier": (
        Workload(tokens(1, 16)),
        Workload(tokens(1, 256), 1.12),
        Workload(SENTENCES, 1.75),
    ),
    # These models fix the size of their input.
    "vit": (Workload(IMAGE),),
    "vit_classifier": (Workload(IMAGE),),
    "resnet": (Workload(IMAGE),),
    "whisper": (Workload(Batch("30 s of sound", rows=1, sequence=1)),),
    "gpt2": tuple(map(Workload, (prompt(16), prompt(256), decode(32), decode(1000)))),
    "smollm": (
        Workload(prompt(16), GROUPED_PROMPT),
        Workload(prompt(256), GROUPED_PROMPT),
        Workload(decode(32)),
        Workload(decode(2000), 1.2),
    ),
}
# The models with grouped heads, where promises about the inputs allow another operator.
ASSUMPTIONS = {"smollm": "--assume right_padding,batch_1"}
