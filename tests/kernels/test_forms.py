"""The portable, AVX2 and NEON forms of the kernels give the same bits."""

import subprocess

from tests.support.program import BINARY, HANG_TIMEOUT_S, ROOT

ARM_GCC = [
    "aarch64-linux-gnu-gcc",
    "-std=c11",
    "-O2",
    "-ffp-contract=off",
    "-D_GNU_SOURCE",
    f"-I{ROOT}",
]
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]


def digests(*command):
    lines = subprocess.check_output(command, text=True, timeout=HANG_TIMEOUT_S).splitlines()
    return {form: rest for form, *rest in map(str.split, lines)}


def test_this_processor_and_arm_agree_with_the_portable_form(tmp_path):
    sources = [ROOT / "tests/kernels/digests.c", *ROOT.glob("optimizer/weights/kernels_*.c")]
    program = tmp_path / "digests"
    subprocess.run([*ARM_GCC, *WARNINGS, "-static", "-o", program, *sources], check=True)
    here = digests(BINARY.parent / "kernel_digests")
    assert len(set(here["portable"])) == 12
    assert all(found == here["portable"] for found in here.values()), here
    assert digests("qemu-aarch64", program) == dict.fromkeys(("portable", "neon"), here["portable"])


def test_the_weights_stage_compiles_for_arm():
    sources = [*ROOT.glob("optimizer/base/*.c"), *ROOT.glob("optimizer/weights/*.c")]
    subprocess.run([*ARM_GCC, *WARNINGS, "-fsyntax-only", *sources], check=True)
