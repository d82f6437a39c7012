"""The inputs that each model is timed on."""

from .feeds import Batch


def tokens(rows: int, sequence: int) -> Batch:
    return Batch(f"{rows} x {sequence}", rows, sequence)


def prompt(sequence: int) -> Batch:
    return Batch(f"prompt of {sequence}", rows=1, sequence=sequence)


def decode(past: int) -> Batch:
    return Batch(f"decode, past {past:,}", rows=1, sequence=1, past=past)


SENTENCES = Batch("32 sentences", rows=32, sequence=0, padding="right", is_text=True)
IMAGE = Batch("one image", rows=1, sequence=1)

WORKLOADS = {
    "embedder": (tokens(1, 16), tokens(1, 256), SENTENCES),
    "classifier": (tokens(1, 16), tokens(1, 256), SENTENCES),
    "minilm": (tokens(1, 16), tokens(1, 256), tokens(8, 128)),
    "bert": (tokens(1, 16), tokens(1, 384)),
    # These models fix the size of their input.
    "vit": (IMAGE,),
    "vit_classifier": (IMAGE,),
    "resnet": (IMAGE,),
    "whisper": (Batch("30 s of sound", rows=1, sequence=1),),
    "gpt2": (prompt(16), prompt(256), decode(32), decode(1000)),
    "smollm": (prompt(16), prompt(256), decode(32), decode(2000)),
}
# The models with grouped heads, where promises about the inputs allow another operator.
ASSUMPTIONS = {"smollm": "--assume right_padding,batch_1"}
