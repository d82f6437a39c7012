"""Writes verdicts as the Markdown of docs/performance.md."""

from .catalogue import OPTIONS
from .verdict import Verdict

KINDS = ("attentions", "GELUs", "norms")

# For each table, the variant in a file's name and the heading of its column.
TABLES = {
    "PyTorch": {
        "ts-eager-14": "TorchScript, eager",
        "ts-sdpa-17": "TorchScript, SDPA",
        "dynamo-eager-18": "torch.export, eager",
        "dynamo-sdpa-20": "torch.export, SDPA",
    },
    "PyTorch, newest": {"newest-eager-25": "Eager", "newest-sdpa-25": "SDPA"},
    "TensorFlow": {"tf2onnx-15": "tf2onnx"},
    "Mask and GELU": {
        "keras2-tf2onnx-15": "Keras 2, tf2onnx",
        "keras3-tf2onnx-18": "Keras 3, tf2onnx",
        "keras3-export-15": "Keras 3, export",
        "flax-jax2onnx": "Flax, jax2onnx",
    },
}


def cell(verdict: Verdict | None) -> str:
    if verdict is None:
        return "-"
    counts = zip(verdict.present, verdict.left, strict=True)
    text = ", ".join(f"{present - left}/{present}" for present, left in counts)
    if flags := [f"--{name} {value}" for name, value in OPTIONS.get(verdict.file, {}).items()]:
        text += f" with `{' '.join(flags)}`"
    text += ", fails" if verdict.faults else ""
    return text if verdict.holds else f"**{text}**"


def table(headings: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    first, *rest = ("| " + " | ".join(row) + " |" for row in [headings, *rows])
    return "\n".join([first, "|---" * len(headings) + "|", *rest])


def variant_of(verdict: Verdict) -> str:
    return verdict.file.split(".")[1]


def architectures(title: str, columns: dict[str, str], verdicts: list[Verdict]) -> str:
    by_file = {each.file: each for each in verdicts if variant_of(each) in columns}
    names = sorted({file.split(".")[0] for file in by_file})
    rows = [
        [name, *(cell(by_file.get(f"{name}.{variant}.onnx")) for variant in columns)]
        for name in names
    ]
    return table([title, *columns.values()], rows)


def error_cell(verdict: Verdict) -> str:
    if verdict.error_with_rounding is None:
        return f"{verdict.error:.0e}"
    return f"{verdict.error:.0e} without its rounding, {verdict.error_with_rounding:.0e} with it"


def pretrained(verdicts: list[Verdict]) -> str:
    rows = [[each.file.removesuffix(".onnx"), cell(each), error_cell(each)] for each in verdicts]
    return table(["Pretrained model", "Fused", "Largest error"], rows)


def summary(verdicts: list[Verdict]) -> str:
    holding = sum(each.holds for each in verdicts)
    failing = sum(bool(each.faults) for each in verdicts)
    present = map(sum, zip(*(each.present for each in verdicts), strict=True))
    left = map(sum, zip(*(each.left for each in verdicts), strict=True))
    fused = ", ".join(
        f"{total - rest} of {total} {kind}"
        for total, rest, kind in zip(present, left, KINDS, strict=True)
    )
    return (
        f"{holding} of {len(verdicts)} models ({holding / len(verdicts):.0%}) fuse fully and pass"
        f" every check; {failing} fail a check.\nFused are {fused}."
    )


def markdown(verdicts: list[Verdict]) -> str:
    small = {variant for columns in TABLES.values() for variant in columns}
    parts = [
        summary(verdicts),
        *(architectures(title, columns, verdicts) for title, columns in TABLES.items()),
        pretrained([each for each in verdicts if variant_of(each) not in small]),
    ]
    return "\n\n".join(filter(None, parts))
