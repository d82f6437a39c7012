"""The candidates in which all sites have one precision, where they can."""

from onnxfuse.worker.tuning.plan import (
    BYTE_BLOCKS,
    FLOAT,
    NAMES,
    NIBBLES,
    PASS_OF,
    STATIC,
    TENSOR,
    TOKENS,
    Site,
)


def seeds_of(sites: list[Site], passes: list[str], is_calibrated: bool) -> dict[str, str]:
    """Their letters, by a name that stays the same for other sites. No two are alike."""
    usable = [c for c in (TOKENS, BYTE_BLOCKS, TENSOR, NIBBLES) if PASS_OF[c] in passes]
    wishes = {NAMES[letter]: [letter] * len(sites) for letter in usable}
    if NIBBLES in usable:
        # As the pass by itself gives it.
        eight = "".join(letter for letter in (BYTE_BLOCKS, TOKENS) if letter in usable)
        wishes["int4_and_int8"] = [eight if site.suffers_most else NIBBLES for site in sites]
    if is_calibrated and PASS_OF[STATIC] in passes:
        wishes[NAMES[STATIC]] = [STATIC] * len(sites)
        if TOKENS in usable and any(site.kind == "convolution" for site in sites):
            wishes["int8_and_static"] = [TOKENS + STATIC] * len(sites)
    seeds: dict[str, str] = {}
    for name, wished in wishes.items():
        letters = "".join(map(_granted, sites, wished))
        works = any(c != FLOAT and s.kind != "lookup" for s, c in zip(sites, letters, strict=True))
        if works and letters not in seeds.values():
            seeds[name] = letters
    return seeds


def _granted(site: Site, wishes: str) -> str:
    return next((letter for letter in wishes if letter in site.choices), FLOAT)
