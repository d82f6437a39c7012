#include <criterion/criterion.h>
#include <limits.h>
#include <stdio.h>

#include "optimizer/api/options.h"
#include "optimizer/base/status.h"
#include "server/sources/mlflow/requirement.h"

#define V(minor, patch) RELEASE(1, minor, patch)
#define ANY UINT_MAX

static struct requirement first_line(const char *text)
{
    static char copy[256];
    snprintf(copy, sizeof copy, "%s", text);
    char *rest = copy;
    return requirement_parse(requirement_next_line(&rest));
}

Test(requirement, a_pin_gives_the_releases_that_it_allows)
{
    static const struct {
        const char *text;
        unsigned oldest, newest;
    } pins[] = {
        {"onnxruntime==1.20.1", V(20, 1), V(20, 1)},
        {"  ONNXRuntime_GPU [cuda, cudnn] == 1.20  # not 1.16\r\n", V(20, 0), V(20, 0)},
        {"onnxruntime===v1.20.1+cu118", V(20, 1), V(20, 1)},
        {"onnxruntime==1.20.1.post1 ; python_version < '3.10'", V(20, 1), V(20, 1)},
        {"onnxruntime==1.20.1 \\\r\n    --hash=sha256:00 \\\n --hash=sha256:11", V(20, 1),
         V(20, 1)},
        {"onnxruntime\\\n==1.20.1", V(20, 1), V(20, 1)},
        {"onnxruntime==1.20.*", V(20, 0), V(20, 999)},
        {"onnxruntime>=1.18", V(18, 0), ANY},
        {"onnxruntime>1.18,!=1.19.0,<2", V(18, 0), V(999, 999)},
        {"onnxruntime (<1.21, >=1.18.1)", V(18, 1), V(20, 999)},
        {"onnxruntime<=1.16.3", 0, V(16, 3)},
        {"onnxruntime~=1.16", V(16, 0), V(999, 999)},
        {"onnxruntime~=1.16.1", V(16, 1), V(16, 999)},
        {"onnxruntime==1.22.0rc1", V(21, 0), V(22, 0)},
        {"ort-nightly==1.19.0.dev20240601", V(18, 0), V(19, 0)},
        {"onnxruntime=1.20", V(20, 0), V(20, 999)},
        {"conda-forge::onnxruntime=1.20.1=py311h0_0_cpu", V(20, 1), V(20, 1)},
        {"onnxruntime 1.20.* *cuda", V(20, 0), V(20, 999)},
        {"onnxruntime >=1.18 <1.20", V(18, 0), V(19, 999)},
        {"onnxruntime=*=*cuda", 0, ANY},
        {"wheels/onnxruntime_gpu-1.20.1-cp311-cp311-linux_x86_64.whl", V(20, 1), V(20, 1)},
        {"onnxruntime @ https://a.example/onnxruntime-1.16.3-cp39.whl#sha256=0", V(16, 3),
         V(16, 3)},
        {"onnxruntime @ file:///croot/onnxruntime_1700/work", 0, ANY},
    };
    for (size_t i = 0; i < COUNT_OF(pins); i++) {
        struct requirement pin = first_line(pins[i].text);
        cr_expect(pin.kind == REQUIREMENT_RUNTIME && pin.is_pinned && pin.is_readable, "%s",
                  pins[i].text);
        cr_expect(pin.oldest == pins[i].oldest && pin.newest == pins[i].newest, "%s: %u to %u",
                  pins[i].text, pin.oldest, pin.newest);
    }
}

Test(requirement, a_bare_name_is_no_pin)
{
    struct requirement bare = first_line("onnxruntime[cuda] ; os_name == 'nt' # ==1.16");
    cr_assert(bare.kind == REQUIREMENT_RUNTIME && !bare.is_pinned);
}

Test(requirement, other_packages_are_not_the_runtime)
{
    const char *others[] = {"onnxruntime-genai==0.5",
                            "onnxruntime_extensions==0.13",
                            "# onnxruntime==1.16",
                            "optimum[onnxruntime]==1.16",
                            "onnxruntime-tools==1.7",
                            "--require-hashes",
                            "--extra-index-url https://a.example/onnxruntime-cuda-12",
                            "\n",
                            "onnxruntime/"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_expect(first_line(others[i]).kind == REQUIREMENT_OTHER, "%s", others[i]);
    cr_assert(first_line("onnx==1.17.0").kind == REQUIREMENT_ONNX);
}

Test(requirement, a_doubtful_pin_is_not_guessed_at)
{
    const char *pins[] = {
        "onnxruntime==${ORT}", "onnxruntime==",         "onnxruntime=>1.20",
        "onnxruntime==1,20",   "onnxruntime 1.20|1.16", "onnxruntime[version='1.16']",
        "onnxruntime==1.2000"};
    for (size_t i = 0; i < COUNT_OF(pins); i++) {
        struct requirement pin = first_line(pins[i]);
        cr_expect(pin.kind == REQUIREMENT_RUNTIME && pin.is_pinned && !pin.is_readable, "%s",
                  pins[i]);
    }
}

Test(requirement, flags_name_other_files)
{
    const char *lines[] = {"-r a b.txt", "-ca b.txt # c", "--requirement=a b.txt\r\n",
                           " --constraint 'a b.txt'"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct requirement line = first_line(lines[i]);
        cr_expect(line.kind == REQUIREMENT_FILE, "%s", lines[i]);
        cr_expect_str_eq(line.text, "a b.txt");
    }
}
