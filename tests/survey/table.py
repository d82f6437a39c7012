"""Writes verdicts as the Markdown of docs/models.md."""

from .verdict import Verdict

# The variant in a file's name, and the heading of its column.
COLUMNS = {
    "ts-eager-14": "TorchScript, eager",
    "ts-sdpa-17": "TorchScript, SDPA",
    "dynamo-eager-18": "torch.export, eager",
    "dynamo-sdpa-20": "torch.export, SDPA",
}


def cell(verdict: Verdict | None) -> str:
    if verdict is None:
        return "-"
    text = f"{verdict.fused}/{verdict.blocks}" + (", fails" if verdict.faults else "")
    return text if verdict.holds else f"**{text}**"


def table(headings: list[str], rows: list[list[str]]) -> str:
    first, *rest = ("| " + " | ".join(row) + " |" for row in [headings, *rows])
    return "\n".join([first, "|---" * len(headings) + "|", *rest])


def architectures(verdicts: list[Verdict]) -> str:
    by_file = {each.file: each for each in verdicts}
    names = sorted({file.split(".")[0] for file in by_file})
    rows = [
        [name, *(cell(by_file.get(f"{name}.{variant}.onnx")) for variant in COLUMNS)]
        for name in names
    ]
    return table(["Architecture", *COLUMNS.values()], rows)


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
    return (
        f"{holding} of {len(verdicts)} models ({holding / len(verdicts):.0%}) fuse fully and pass"
        f" every check; {failing} fail a check. {sum(each.fused for each in verdicts)} of"
        f" {sum(each.blocks for each in verdicts)} attention blocks are fused."
    )


def markdown(verdicts: list[Verdict]) -> str:
    small = [each for each in verdicts if each.file.split(".")[1] in COLUMNS]
    others = [each for each in verdicts if each not in small]
    return "\n\n".join([summary(verdicts), architectures(small), pretrained(others)])
