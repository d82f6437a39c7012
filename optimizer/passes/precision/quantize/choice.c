/* Which precision a site gets, and whether the job's target has it. */
#include <inttypes.h>

#include "optimizer/base/bounds.h"
#include "optimizer/passes/precision/quantize/quantize.h"
#include "optimizer/passes/rows/passage.h"

#define MAX_STEPS 6

static const struct {
    const char *pass;
    enum op op;                    /* The runtime's own, if it has one. */
    int64_t opset, standard_opset; /* With that operator, and without it. */
} precisions[PRECISION_COUNT] = {
    [PRECISION_INT4_BLOCKS] = {"int4_weights", OP_MS_MAT_MUL_N_BITS, OLDEST_KNOWN_OPSET, 21},
    [PRECISION_INT8_BLOCKS] = {"int8_weights", OP_MS_MAT_MUL_N_BITS, OLDEST_KNOWN_OPSET, 21},
    [PRECISION_INT8] = {"int8", OP_MS_MAT_MUL_INTEGER_TO_FLOAT, 11, 11},
    [PRECISION_STATIC] = {"int8_static", OP_UNKNOWN, 13, 13},
};

size_t pass_of(enum precision precision)
{
    return pass_index(precisions[precision].pass);
}

static bool is_usable(const struct context *context, enum precision precision)
{
    return pass_at(pass_of(precision))->usable_on & TARGET_BIT(context->options->target);
}

bool is_selected(const struct context *context, enum precision precision)
{
    return context->options->passes & PASS_BIT(pass_of(precision)) && is_usable(context, precision);
}

enum precision owner_of(const struct context *context, enum site_kind kind)
{
    enum precision owner = 0;
    while (!is_selected(context, owner))
        owner++;
    return kind == SITE_CONVOLUTION && is_selected(context, PRECISION_STATIC) ? PRECISION_STATIC
                                                                              : owner;
}

static bool hands_on(const struct node *node)
{
    return op_has(node->op, TRAIT_POINTWISE | TRAIT_VIEW) || node->op == OP_GATHER_ND ||
           op_rows[node->op].rows == ROWS_PLACED;
}

/* The use at which a chain of simple readers ends. NULL if it forks. */
static const struct use *far_use(const struct value *value)
{
    const struct use *found = NULL;
    for (int step = 0; value && step < MAX_STEPS; step++) {
        found = NULL;
        FOR_EACH_USE (use, value) {
            if (!use->node)
                return use;
            if (op_has(use->node->op, TRAIT_MEASURES))
                continue;
            if (found)
                return NULL;
            found = use;
        }
        value = found && hands_on(found->node) ? node_output(found->node, 0) : NULL;
    }
    return found;
}

/*
 * No later layer evens out the errors of a head, such as the vocabulary's. Keys and values that
 * several heads share count several times, and are small.
 */
bool suffers_most(const struct site *site)
{
    const struct matrix *m = &site->weight->survey.matrix;
    const struct use *use = far_use(site->node->outputs[0]);
    if (site->weight->is_table || (use && !use->node))
        return true;
    if (!use)
        return false;
    enum op op = use->node->op;
    size_t slot = (size_t)(use - use->node->inputs);
    return op == OP_SOFTMAX || op == OP_LOG_SOFTMAX || op == OP_ARG_MAX || op == OP_TOP_K ||
           (op_has(op, TRAIT_ATTENDS) && (slot == KEY || slot == VALUE) &&
            2 * m->outputs <= m->inputs);
}

static bool has_own_operator(const struct context *context, enum precision precision)
{
    return target_has(context, precisions[precision].op);
}

static bool check_precision(const struct context *context, enum precision precision,
                            struct reason *why)
{
    bool is_own = has_own_operator(context, precision);
    int64_t opset = is_own ? precisions[precision].opset : precisions[precision].standard_opset;
    if (context->model->opset < opset)
        return decline(why, WHY_TARGET,
                       "its operators need opset %" PRId64 ", and the model has %" PRId64
                       "; the option opset raises that",
                       opset, context->model->opset);
    return precision != PRECISION_INT8_BLOCKS || !is_own ||
           target_takes(context, FORM_BYTE_BLOCKS, why);
}

static enum precision eight_bits(const struct context *context)
{
    struct reason unused;
    bool has_integers =
        is_usable(context, PRECISION_INT8) && check_precision(context, PRECISION_INT8, &unused);
    bool has_blocks = check_precision(context, PRECISION_INT8_BLOCKS, &unused);
    return has_integers && (is_selected(context, PRECISION_INT8) || !has_blocks)
               ? PRECISION_INT8
               : PRECISION_INT8_BLOCKS;
}

bool check_gain(enum precision precision, uint64_t inputs, uint64_t outputs, struct reason *why)
{
    uint64_t least = precision == PRECISION_INT8 ? LEAST_NUMBERS : LEAST_NUMBERS / 4;
    return (smaller(inputs, outputs) >= LEAST_SIDE && inputs * outputs >= least) ||
           decline(why, WHY_NO_GAIN, "a weight of %" PRIu64 " x %" PRIu64 " is too small to gain",
                   inputs, outputs);
}

static bool check_site(const struct context *context, const struct site *site,
                       enum precision precision, struct reason *why)
{
    if (site->kind == SITE_LOOKUP)
        return true;
    if (site->kind == SITE_CONVOLUTION && precision != PRECISION_STATIC)
        return decline(why, WHY_UNEXPECTED_OP, "only int8_static quantizes convolutions");
    if (!check_precision(context, precision, why))
        return false;
    if (precision == PRECISION_STATIC && site->kind == SITE_PRODUCT && !is_plain(&site->product))
        return decline(why, WHY_LAYOUT, "it does not sum over the last axis of %s alone",
                       value_label(site->product.input));
    return true;
}

/* The standard packs int4 across rows. Past IR version 3, its weights would become inputs. */
static bool can_pack_nibbles(const struct context *context, const struct matrix *m)
{
    return has_own_operator(context, PRECISION_INT4_BLOCKS) ||
           (m->inputs * m->outputs % 2 == 0 && context->model->ir_version >= 4);
}

bool can_take(const struct context *context, const struct site *site, enum precision precision,
              struct reason *why)
{
    const struct matrix *m = &site->weight->survey.matrix;
    if (!is_usable(context, precision) || !check_site(context, site, precision, why))
        return false;
    if (site->kind != SITE_PRODUCT)
        return true;
    if (precision == PRECISION_INT4_BLOCKS && !can_pack_nibbles(context, m))
        return decline(why, WHY_TARGET, "4 bits need an even count of numbers, and IR version 4");
    return check_gain(precision, m->inputs, m->outputs, why);
}

bool choose_precision(const struct quantizer *q, struct site *site, struct reason *why)
{
    const struct context *context = q->context;
    site->precision = site->owner;
    if (!check_site(context, site, site->owner, why))
        return false;
    if (site->kind == SITE_LOOKUP || site->owner != PRECISION_INT4_BLOCKS)
        return true;
    if (suffers_most(site)) {
        site->precision = eight_bits(context);
        site->owner = is_selected(context, site->precision) ? site->precision : site->owner;
        return check_precision(context, site->precision, why);
    }
    if (!can_pack_nibbles(context, &site->weight->survey.matrix))
        site->precision = PRECISION_INT8_BLOCKS;
    return true;
}
