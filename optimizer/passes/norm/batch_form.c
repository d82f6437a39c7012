/*
 * Keras 2 reshapes to [1, rows, width, 1], and standardizes each row as a channel of a
 * BatchNormalization with a scale of ones, a bias of zeros and the row's own mean and variance.
 */
#include "optimizer/io/elements.h"
#include "optimizer/passes/norm/norm.h"

/* Bounds the constant that is loaded here. */
#define MAX_ROWS (1 << 20)

static bool is_filled_with(const struct value *value, double wanted)
{
    const struct node *node = value->producer;
    struct tensor *tensor = value_tensor(value);
    struct model *model = value->graph->model;
    union cell fill = {0};
    if (!dtype_is_float(value->dtype))
        return false;
    if (value_made_by(value, OP_EXPAND))
        return value_scalar(node_input(node, 0), &fill.real) && fill.real == wanted;
    if (value_made_by(value, OP_CONSTANT_OF_SHAPE))
        return constant_of_shape_fill(node, &fill) && fill.real == wanted;
    if (!tensor || tensor->count > MAX_ROWS || !tensor_open(model, tensor))
        return false;
    struct arena_mark mark = arena_mark(model->scratch);
    const uint8_t *bytes = tensor_load(tensor, model->scratch);
    int64_t width = dtype_bits(value->dtype) / 8;
    bool is_filled = true;
    for (int64_t i = 0; is_filled && i < tensor->count; i++)
        is_filled = dtype_load_real(value->dtype, bytes + i * width) == wanted;
    arena_rewind(model->scratch, mark);
    return is_filled;
}

static bool covers_rows(const struct match *m, const char *name, bool is_vector)
{
    const struct averaging *mean = match_mean(m, name);
    const struct value *x = match_value(m, "x");
    unsigned units = unit_axes(x);
    bool is_in_place =
        is_vector ? match_value(m, name)->rank == 1 && mean->is_in_order : mean->keeps_axes;
    return is_in_place && mean->axes &&
           (mean->axes | units) == ((((1U << x->rank) - 1) & ~2U) | units);
}

/* How many of the result's last axes make up a row, or 0. */
static int row_axes(const struct match *m)
{
    struct shape rows = value_shape(match_value(m, "x"));
    struct shape image = value_shape(match_value(m, "image"));
    if (rows.rank < 3 || !dim_is(rows.dims[0], 1) || !covers_rows(m, "mean", true) ||
        !covers_rows(m, "variance", true) || !covers_rows(m, "mean2", false))
        return 0;
    for (int count = 1; count <= image.rank; count++)
        if (dim_equal(shape_product(&image, image.rank - count, image.rank),
                      shape_product(&rows, 2, rows.rank)))
            return count;
    return 0;
}

bool batch_form_guard(const struct match *m, struct reason *why)
{
    const struct node *batch = match_node(m, "batch");
    if (!target_runs(m->context, OP_LAYER_NORM, norm_type(m), why))
        return false;
    if (batch->output_count > 1 || node_int(batch, "training_mode", 0) ||
        !node_int(batch, "spatial", 1) || !row_axes(m))
        return decline(why, WHY_LAYOUT, "%s is not known to standardize rows of the last axes",
                       node_label(batch));
    if (!is_filled_with(match_value(m, "one"), 1) || !is_filled_with(match_value(m, "zero"), 0))
        return decline(why, WHY_CONSTANT, "%s is not known to have a scale of 1 and a bias of 0",
                       node_label(batch));
    return match_keeps_rank(m, match_value(m, "x"), why) && check_norm_numbers(m, why) &&
           check_last_axes(m, match_value(m, "image"), row_axes(m), why);
}

struct value *batch_form_rewrite(struct builder *b, const struct match *m)
{
    const struct node *back = match_node(m, "image");
    struct value *x = match_value(m, "source");
    if (!value_same_shape(x, back->outputs[0])) {
        struct node *reshape = STAGE(b, OP_RESHAPE, match_value(m, "x"), node_input(back, 1));
        stage_attrs_of(reshape, back);
        x = stage_finish(reshape);
        value_refine(x, x->dtype, value_shape(back->outputs[0]));
    }
    struct node *node = stage_norm(b, m, x, row_axes(m));
    stage_float(node, "epsilon", norm_epsilon(match_node(m, "batch")));
    return build_cast(b, stage_finish(node), match_dtype(m));
}
