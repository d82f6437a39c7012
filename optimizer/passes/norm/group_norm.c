/*
 * A group normalization of an NCHW image, with the SiLU after it, becomes the channels-last
 * GroupNorm between two Transposes. Exporters spell it as an instance norm over [B, groups, -1].
 */
#include <inttypes.h>

#include "optimizer/io/elements.h"
#include "optimizer/passes/layout/permute.h"
#include "optimizer/rewrite/pass.h"

/* The kernel gives each thread two channels of a group, and a block at most this many. */
#define MAX_GROUP_CHANNELS 512

/* Bounds the vectors that are loaded or made here. */
#define MAX_CHANNELS 65536

static int64_t constant_dim(const struct value *x, int axis)
{
    int64_t length = 0;
    return dim_constant(value_dim(x, axis), &length) ? length : 0;
}

static const struct node *norm_of(const struct match *m)
{
    return match_node(m, "norm");
}

static int64_t group_count(const struct match *m)
{
    const struct value *grouped = match_value(m, "grouped");
    return grouped ? constant_dim(grouped, 1) : node_int(norm_of(m), "num_groups", 0);
}

static bool check_kernel(const struct match *m, struct reason *why)
{
    const struct value *x = match_value(m, "x");
    int64_t channels = constant_dim(x, 1);
    int64_t groups = group_count(m);
    if (!target_runs(m->context, OP_MS_GROUP_NORM, x->dtype, why))
        return false;
    if (x->rank != 4 || channels < 1 || channels > MAX_CHANNELS)
        return decline(why, WHY_SHAPE,
                       "%s is not known to have rank 4 and a fixed number of channels, at most %d",
                       value_label(x), MAX_CHANNELS);
    if (groups < 1 || channels % groups || channels / groups % 2 ||
        channels / groups > MAX_GROUP_CHANNELS)
        return decline(why, WHY_SHAPE,
                       "%" PRId64 " channels do not make %" PRId64
                       " groups of an even size up to %d, as the kernel needs",
                       channels, groups, MAX_GROUP_CHANNELS);
    if (!(node_float(norm_of(m), "epsilon", 0) >= 0))
        return decline(why, WHY_CONSTANT, "epsilon is negative, which GroupNorm refuses");
    return true;
}

static bool check_filled(const struct value *vector, double wanted, struct reason *why)
{
    if (value_is_unsent(vector))
        return decline_unsent(why, vector);
    const union cell *cells = dtype_is_float(vector->dtype) ? value_cells(vector) : NULL;
    bool is_filled = cells != NULL;
    for (int64_t i = 0; is_filled && i < value_count(vector); i++)
        is_filled = cells[i].real == wanted;
    return is_filled || decline(why, WHY_CONSTANT, "%s of the instance norm is not all %g",
                                value_label(vector), wanted);
}

static bool spelled_guard(const struct match *m, struct reason *why)
{
    const struct value *x = match_value(m, "x");
    const struct value *gamma = match_value(m, "gamma");
    const struct value *beta = match_value(m, "beta");
    /* Any other factor or addend stays outside, and a shorter pattern takes the rest. */
    if ((gamma && !is_per_channel(gamma, 1, constant_dim(x, 1))) ||
        (beta && !is_per_channel(beta, 1, constant_dim(x, 1))) || !check_kernel(m, why))
        return false;
    if (!dim_equal(value_dim(match_value(m, "grouped"), 0), value_dim(x, 0)) ||
        !value_same_shape(match_value(m, "image"), x))
        return decline(why, WHY_LAYOUT,
                       "the Reshapes are not known to keep the batch and restore the shape of %s",
                       value_label(x));
    return check_filled(node_input(norm_of(m), 1), 1, why) &&
           check_filled(node_input(norm_of(m), 2), 0, why);
}

static bool is_loadable(const struct value *vector)
{
    struct tensor *tensor = value_tensor(vector);
    return tensor && dtype_is_float(tensor->dtype) && tensor_open(vector->graph->model, tensor);
}

/* Before opset 21, GroupNormalization has one scale and one bias for a whole group. */
static bool check_parameter(const struct match *m, const struct value *vector, struct reason *why)
{
    bool is_per_group = m->context->model->opset < 21;
    int64_t count = is_per_group ? group_count(m) : constant_dim(match_value(m, "x"), 1);
    if (vector->rank != 1 || value_count(vector) != count)
        return decline(why, WHY_SHAPE, "%s is not known to hold one number for each %s",
                       value_label(vector), is_per_group ? "group" : "channel");
    if (!is_per_group || is_loadable(vector))
        return true;
    if (value_is_unsent(vector))
        return decline_unsent(why, vector);
    return decline(why, WHY_CONSTANT, "%s must be a constant to be repeated for each channel",
                   value_label(vector));
}

static bool standard_guard(const struct match *m, struct reason *why)
{
    return check_kernel(m, why) && check_parameter(m, match_value(m, "gamma"), why) &&
           check_parameter(m, match_value(m, "beta"), why);
}

/* The kernel wants float32 [channels], whatever the image's type. */
static struct value *build_parameter(struct builder *b, struct value *vector, int64_t channels,
                                     double absent)
{
    struct model *model = b->graph->model;
    if (!vector)
        return build_filled(b, DTYPE_F32, &channels, 1, absent);
    int64_t repeats = channels / value_count(vector);
    if (!is_loadable(vector) || (vector->dtype == DTYPE_F32 && repeats == 1))
        return build_cast(b, build_reshape(b, vector, &channels, 1), DTYPE_F32);
    struct arena_mark mark = arena_mark(model->scratch);
    const uint8_t *stored = tensor_load(value_tensor(vector), model->scratch);
    int64_t width = dtype_bits(vector->dtype) / 8;
    size_t size = (size_t)channels * sizeof(float);
    uint8_t *bytes = NEW(model->arena, uint8_t, size);
    for (int64_t i = 0; i < channels; i++)
        dtype_store_real(DTYPE_F32, dtype_load_real(vector->dtype, stored + i / repeats * width),
                         bytes + (size_t)i * sizeof(float));
    arena_rewind(model->scratch, mark);
    return build_tensor(
        b, tensor_create(model->arena, DTYPE_F32, &channels, 1, blob_of_bytes(bytes, size)));
}

/* x * sigmoid(x), if that is all that x is needed for. */
static struct value *silu_of(const struct value *x)
{
    const struct node *reader = x->pinned || !x->uses ? NULL : x->uses->node;
    if (!reader || reader->graph != x->graph)
        return NULL;
    if (!x->uses->next) {
        bool is_silu = (reader->op == OP_SWISH && node_float(reader, "alpha", 1) == 1) ||
                       (reader->op == OP_MS_QUICK_GELU && node_float(reader, "alpha", 0) == 1);
        return is_silu ? reader->outputs[0] : NULL;
    }
    const struct node *other = x->uses->next->node;
    if (!other || other->graph != x->graph || x->uses->next->next)
        return NULL;
    const struct node *sigmoid = reader->op == OP_SIGMOID ? reader : other;
    const struct node *product = reader->op == OP_SIGMOID ? other : reader;
    bool is_silu = sigmoid->op == OP_SIGMOID && product->op == OP_MUL &&
                   !sigmoid->outputs[0]->pinned &&
                   value_only_reader(sigmoid->outputs[0]) == product;
    return is_silu ? product->outputs[0] : NULL;
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct value *x = match_value(m, "x");
    struct value *silu = silu_of(m->root->outputs[0]);
    struct value *gamma = build_parameter(b, match_value(m, "gamma"), constant_dim(x, 1), 1);
    struct value *beta = build_parameter(b, match_value(m, "beta"), constant_dim(x, 1), 0);
    struct value *last = build_permuted(b, x, TO_CHANNELS_LAST);
    struct node *node = STAGE(b, OP_MS_GROUP_NORM, last, gamma, beta);
    stage_int(node, "activation", silu != NULL);
    stage_float(node, "epsilon", node_float(norm_of(m), "epsilon", 1e-5F));
    stage_int(node, "groups", group_count(m));
    struct value *y = build_transpose(b, stage_finish(node), TO_CHANNELS_FIRST.axes, 4);
    builder_replace(b, silu ? silu : m->root->outputs[0], y);
    return NULL;
}

#define UNIT "image=Reshape(norm=@InstanceNormalization(grouped=Reshape(x)))"

static const struct rule rules[] = {
    {"Add(Mul(" UNIT ", gamma), beta)", .guard = spelled_guard, .rewrite = rewrite},
    {"Mul(" UNIT ", gamma)", .guard = spelled_guard, .rewrite = rewrite},
    {"Add(" UNIT ", beta)", .guard = spelled_guard, .rewrite = rewrite},
    {UNIT, .guard = spelled_guard, .rewrite = rewrite},
    {"norm=GroupNormalization(x, gamma, beta)", .guard = standard_guard, .rewrite = rewrite},
    {0},
};

const struct pass group_norm_pass = {
    .info.name = "group_norm",
    .info.summary = "A group normalization, with the SiLU after it, becomes GroupNorm.",
    .info.usable_on = ON_CUDA,
    .info.default_on = ON_CUDA,
    .info.operators = "com.microsoft.GroupNorm com.microsoft.SkipGroupNorm",
    .stage = STAGE_ACTIVATIONS,
    .rules = rules,
};
