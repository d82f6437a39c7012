#include "optimizer/opset/raise.h"

#include <inttypes.h>
#include <string.h>

#include "optimizer/io/functions.h"
#include "optimizer/opset/changes.h"
#include "optimizer/passes/simplify/inline_functions.h"
#include "optimizer/target/target.h"

/* The standard operators up to NEWEST_RAISED_OPSET that ir/op.h has no row for. */
static const char *const further_operators[] = {
    "AffineGrid",
    "Bernoulli",
    "BlackmanWindow",
    "CenterCropPad",
    "ConcatFromSequence",
    "DFT",
    "DeformConv",
    "Det",
    "HammingWindow",
    "HannWindow",
    "ImageDecoder",
    "MaxRoiPool",
    "MaxUnpool",
    "MeanVarianceNormalization",
    "MelWeightMatrix",
    "Multinomial",
    "NegativeLogLikelihoodLoss",
    "NonMaxSuppression",
    "Optional",
    "OptionalGetElement",
    "OptionalHasElement",
    "RandomNormal",
    "RandomUniform",
    "RegexFullMatch",
    "RoiAlign",
    "SequenceConstruct",
    "SequenceEmpty",
    "SequenceErase",
    "SequenceInsert",
    "SequenceLength",
    "SequenceMap",
    "Shrink",
    "SoftmaxCrossEntropyLoss",
    "StringConcat",
    "StringNormalizer",
    "StringSplit",
    "TfIdfVectorizer",
    "Unique",
};

static bool is_known(const char *type)
{
    enum op op = op_find(NULL, type);
    for (size_t i = 0; op == OP_UNKNOWN && i < COUNT_OF(further_operators); i++)
        if (!strcmp(type, further_operators[i]))
            return true;
    /* These two were retired before OLDEST_RAISED_OPSET. */
    return op != OP_UNKNOWN && op != OP_UPSAMPLE && op != OP_SCATTER;
}

static void convert_node(struct context *context, struct node *node, void *old_opset)
{
    if (node->is_new || !domain_is_default(node->domain))
        return;
    struct model *model = context->model;
    const char *obstacle = is_known(node->type)
                               ? opset_convert(context, node, *(const int64_t *)old_opset)
                               : "that opset has no such operator";
    if (obstacle)
        trap_raise(model->trap, STATUS_CANNOT_CONVERT,
                   "%.100s node '%.200s' cannot be raised to opset %" PRId64 ": %s", node->type,
                   node_label(node), model->opset, obstacle);
}

/* A function must agree with the model about what its operators mean, even if nothing calls it. */
static void dissolve_functions(struct context *context)
{
    struct model *model = context->model;
    if (!model->functions)
        return;
    calls_inline_all(context);
    for (size_t i = model->functions->all.count; i--;) {
        const struct field *field = &model->functions->all.items[i]->field;
        model_drop_field(model,
                         (struct extent){field->start, field->body.end - field->start, NULL});
    }
}

static void require_raisable(struct model *model, int64_t wanted)
{
    if (model->opset > wanted)
        trap_raise(model->trap, STATUS_CANNOT_CONVERT,
                   "the model has opset %" PRId64 ", and an opset is never lowered to %" PRId64,
                   model->opset, wanted);
    if (model->opset && model->opset < OLDEST_RAISED_OPSET)
        trap_raise(model->trap, STATUS_CANNOT_CONVERT,
                   "the model has opset %" PRId64 ", and only %d or later can be raised",
                   model->opset, OLDEST_RAISED_OPSET);
    if (model->trainable)
        trap_raise(model->trap, STATUS_CANNOT_CONVERT,
                   "the model has training_info, whose graphs cannot be raised");
}

bool opset_is_to_change(const struct model *model, const struct options *options)
{
    return options->opset && options->opset != model->opset;
}

void opset_raise(struct model *model, const struct options *options)
{
    if (!opset_is_to_change(model, options))
        return;
    struct context context = {.model = model, .options = options};
    dissolve_functions(&context);
    require_raisable(model, options->opset);
    model_infer(model);
    int64_t old_opset = model->opset;
    model_set_opset(model, options->opset);
    model->changed = true;
    require_opset_in_release(model, options);
    context_visit(&context, convert_node, &old_opset);
}
