/*
 * The first release of ONNX Runtime that runs each form rightly. The releases are measured on the
 * CPU provider. Which GPU provider has a form is read from the runtime's sources.
 */
#include <inttypes.h>
#include <string.h>

#include "optimizer/target/target.h"

#define V(minor, patch) RELEASE(1, minor, patch)

enum {
    CPU = TARGET_BIT(TARGET_CPU),
    CUDA = TARGET_BIT(TARGET_CUDA),
    ROCM = TARGET_BIT(TARGET_ROCM),
    ONNX = TARGET_BIT(TARGET_ONNX),
    ALL = CPU | CUDA | ROCM | ONNX,
};

static const struct row {
    const char *name;
    unsigned targets, since;
    bool is_refused_before; /* With an error. Otherwise older releases may be wrong, or crash. */
    bool is_asked_for;      /* Only a pass that the caller has named writes it. */
    unsigned spared; /* Targets whose providers have kernels of their own, without the fault. */
} forms[FORM_COUNT] = {
    [FORM_NORM_WITHOUT_BIAS] = {"a layer norm without a bias", .targets = ALL, V(19, 0)},
    [FORM_HALF_BROADCAST_EXTREMUM] = {"a float16 Max or Min that broadcasts", .targets = ALL,
                                      V(20, 0)},
    [FORM_EMPTY_GEMM] = {"a Gemm whose inner dim may be 0", .targets = ALL, V(20, 0)},
    [FORM_HALF_SKIP_NORM] = {"a float16 skip norm", .targets = ALL, V(20, 1),
                             .spared = CUDA | ROCM},
    [FORM_SKIP_RMS_NORM_WITH_BIAS] = {"an RMS skip norm with a bias", .targets = ALL, V(20, 1)},
    /* quantize_dynamic drops that bias, so it is only for a provider with no other operator. */
    [FORM_PACKED_WITH_BIAS] = {"packed attention with a bias", .targets = ROCM},
    /* ROCm and OpenVINO ignore the scale, and quantize_dynamic skips a node with such values. */
    [FORM_PACKED_WITH_ANY_HEADS] = {"packed attention with such heads", .targets = CUDA},
    [FORM_EMPTY_MULTI_HEAD] = {"MultiHeadAttention on empty tensors", .targets = ALL, V(29, 0),
                               .spared = CUDA | ROCM},
    /* CUDA picks a kernel by the number of queries, and that kernel refuses most key lengths. */
    [FORM_FOLDED_GROUPS] = {"grouped heads as further queries", .targets = CPU},
    [FORM_BIAS_OF_ONE_ROW] = {"one attention bias for all rows", .targets = CPU | CUDA, V(20, 0)},
    [FORM_BIAS_OF_ONE_HEAD] = {"one attention bias for all heads", .targets = CPU | CUDA, V(21, 1)},
    /* CUDA multiplies the bias by log2(e), which overflows. */
    [FORM_LOWEST_BIAS] = {"an attention bias below -1e30", .targets = CPU | ROCM | ONNX},
    [FORM_KEY_MASK_OF_OTHER_LENGTH] = {"a key mask across two lengths", .targets = ALL, V(21, 0),
                                       .spared = CUDA},
    /* On CUDA a bias is no slower, and is right for any numbers. */
    [FORM_KEY_MASK_FOR_NUMBERS] = {"a key mask in place of arithmetic",
                                   .targets = CPU | ROCM | ONNX},
    /* They allow faster kernels than a key mask does. */
    [FORM_KEY_LENGTHS] = {"lengths in place of a key mask", .targets = CUDA},
    [FORM_GROUP_QUERY] = {"GroupQueryAttention", .targets = CPU | CUDA, V(18, 0), true},
    /* It is wrong before, but the node's softcap attribute keeps those releases from loading it. */
    [FORM_GROUP_QUERY_WITH_PAST] = {"GroupQueryAttention with a past", .targets = CPU | CUDA,
                                    V(20, 0), true},
    [FORM_GROUP_QUERY_WITH_BIAS] = {"GroupQueryAttention with a bias", .targets = CPU, V(22, 0),
                                    true},
    [FORM_GROUP_QUERY_WITH_CAP] = {"GroupQueryAttention with a soft cap", .targets = CPU | CUDA,
                                   V(20, 0), true},
    [FORM_GROUP_QUERY_WITH_SINKS] = {"GroupQueryAttention with sinks", .targets = CPU | CUDA,
                                     V(23, 0), true},
    [FORM_CAP] = {"Attention with a soft cap", .targets = CPU | ONNX},
    /* Older releases cap the scores after the mask, so that hidden keys show. */
    [FORM_MASKED_CAP] = {"Attention with a soft cap and a mask", .targets = CPU | ONNX, V(27, 0)},
    [FORM_SCORES_AS_OUTPUT] = {"Attention that gives its scores", .targets = CPU | ONNX},
    /* 1.23 takes an empty tensor that has no memory for one that is left out. */
    [FORM_EMPTY_PAST] = {"Attention with a past that may be empty", .targets = ALL, V(24, 0)},
    [FORM_GROUPS_WITH_BIAS_BY_HEAD] = {"grouped Attention with a bias for each head",
                                       .targets = ALL, V(25, 0)},
    [FORM_HALF_GROUPS_WITHOUT_PAST] = {"grouped float16 Attention without a past", .targets = ALL,
                                       V(25, 0)},
    /* Before, the standard operator gives such a query NaN or the plain average of the values. */
    [FORM_ZEROS_FOR_BLIND_QUERIES] = {"zeros for a query that sees no key", .targets = CPU,
                                      V(28, 0)},
    /* 1.21 to 1.23 refuse to run it. */
    [FORM_NORM_OF_ONE_ELEMENT] = {"a norm over one element", .targets = ALL, V(24, 0)},
    [FORM_BYTE_BLOCKS] = {"a weight in blocks of 8 bits", .targets = CPU | CUDA, V(22, 0), true,
                          .is_asked_for = true},
    [FORM_INTEGER_BLOCKS] = {"a product in blocks that rounds its input", .targets = CPU},
};

/* The newest IR version and opset that each release loads. */
static const struct {
    unsigned release;
    int64_t ir_version, opset;
} loaders[] = {
    {V(17, 0), 9, 20},  {V(18, 0), 10, 21}, {V(21, 0), 10, 22}, {V(23, 0), 11, 23},
    {V(24, 0), 13, 25}, {V(25, 0), 13, 26}, {V(32, 0), 14, 28},
};

/* Operators whose kernel for an opset came later than the release that first loaded that opset. */
static const struct {
    const char *type;
    int64_t opset;
    unsigned release;
} late_kernels[] = {
    {"QLinearMatMul", 21, V(20, 0)},
    {"LpNormalization", 22, V(25, 0)},
    {"QuantizeLinear", 23, V(24, 0)},
};

static unsigned later(unsigned a, unsigned b)
{
    return a > b ? a : b;
}

/* For versions that no known release loads, the one after the last known. */
static unsigned first_loader(int64_t ir_version, int64_t opset)
{
    for (size_t i = 0; i < COUNT_OF(loaders); i++)
        if (ir_version <= loaders[i].ir_version && opset <= loaders[i].opset)
            return loaders[i].release;
    return loaders[COUNT_OF(loaders) - 1].release + RELEASE(0, 1, 0);
}

/* Releases that cannot load the model need not run the result. */
static unsigned oldest_release(const struct context *context)
{
    return later(context->options->runtime,
                 first_loader(context->model->ir_version, context->model->opset));
}

/* A caller who asks for more than the defaults, and names no release, accepts a refusal. */
static bool accepts_refusal(const struct options *options, const struct row *row)
{
    return !options->runtime &&
           (row->is_asked_for || options->assumptions || options->target != TARGET_CPU);
}

static unsigned since(const struct context *context, enum form form)
{
    return forms[form].spared & TARGET_BIT(context->options->target) ? 0 : forms[form].since;
}

bool target_allows(const struct context *context, enum form form)
{
    const struct options *options = context->options;
    const struct row *row = &forms[form];
    return row->targets & TARGET_BIT(options->target) &&
           (since(context, form) <= oldest_release(context) ||
            (row->is_refused_before && accepts_refusal(options, row)));
}

bool target_takes(const struct context *context, enum form form, struct reason *why)
{
    const struct row *row = &forms[form];
    return target_allows(context, form) ||
           decline(why, WHY_TARGET, "%s needs runtime=%u.%u.%u or later", row->name,
                   RELEASE_MAJOR(row->since), RELEASE_MINOR(row->since), RELEASE_PATCH(row->since));
}

void target_note(const struct context *context, struct node *node, enum form form)
{
    node->release = later(node->release, since(context, form));
}

static unsigned first_kernel(const struct node *node, int64_t opset)
{
    for (size_t i = 0; i < COUNT_OF(late_kernels); i++)
        if (opset >= late_kernels[i].opset && domain_is_default(node->domain) &&
            !strcmp(node->type, late_kernels[i].type))
            return late_kernels[i].release;
    return 0;
}

unsigned model_release(struct model *model)
{
    unsigned release = first_loader(model->ir_version, model->opset);
    FOR_EACH_GRAPH (graph, model)
        FOR_EACH_NODE (node, graph)
            release = later(release, later(node->release, first_kernel(node, model->opset)));
    return release;
}

static void require_release(struct model *model, const struct options *options, const char *what,
                            unsigned needed)
{
    if (options->runtime && options->runtime < needed)
        trap_raise(model->trap, STATUS_INVALID_OPTION,
                   "%s %" PRId64 " loads from ONNX Runtime %u.%u on, and runtime asks for %u.%u",
                   what, model->opset, RELEASE_MAJOR(needed), RELEASE_MINOR(needed),
                   RELEASE_MAJOR(options->runtime), RELEASE_MINOR(options->runtime));
}

void require_opset_in_release(struct model *model, const struct options *options)
{
    require_release(model, options, "opset", first_loader(0, model->opset));
    FOR_EACH_GRAPH (graph, model)
        FOR_EACH_NODE (node, graph) {
            unsigned needed = first_kernel(node, model->opset);
            if (needed)
                require_release(model, options,
                                arena_printf(model->arena, "%s of opset", node->type), needed);
        }
}
