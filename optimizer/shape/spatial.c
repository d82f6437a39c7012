/* Operators over [batch, channels, space...]: convolutions, pools and resizing. */
#include <math.h>
#include <string.h>

#include "optimizer/shape/families.h"

struct window {
    struct dim reach, stride, padding, padding_after;
    bool is_same; /* auto_pad chooses the padding. */
};

static struct dim listed(const struct node *node, const char *name, int index, struct dim fallback)
{
    struct int_list list = node_int_list(node, name, SIZE_MAX);
    return list.given ? int_list_at(&list, (size_t)index) : fallback;
}

static struct window window_on(const struct node *node, const struct value *weight, int axis,
                               int rank)
{
    const char *auto_pad = node_text(node, "auto_pad", "NOTSET");
    struct dim one = dim_of(1);
    int weight_axis = node->op == OP_MS_NHWC_CONV ? axis - 1 : axis;
    struct dim kernel = listed(node, "kernel_shape", axis - 2, value_dim(weight, weight_axis));
    struct dim before = listed(node, "pads", axis - 2, dim_of(0));
    struct dim after = listed(node, "pads", axis - 2 + rank - 2, dim_of(0));
    return (struct window){
        .reach =
            dim_add(dim_mul(dim_sub(kernel, one), listed(node, "dilations", axis - 2, one)), one),
        .stride = listed(node, "strides", axis - 2, one),
        .padding = strcmp(auto_pad, "VALID") != 0 ? dim_add(before, after) : dim_of(0),
        .padding_after = after,
        .is_same = !strncmp(auto_pad, "SAME", 4),
    };
}

static struct dim pool_steps(const struct node *node, struct dim slack, struct window window)
{
    struct dim zero = dim_of(0);
    if (node_int(node, "ceil_mode", 0)) {
        /* Runtimes differ on whether a last window that starts in the padding counts. */
        bool starts_inside =
            dim_at_most(dim_add(window.padding_after, window.stride), window.reach);
        return starts_inside ? dim_div_ceil(slack, window.stride) : dim_unknown();
    }
    if (dim_is(window.stride, 1))
        return slack;
    /* ONNX Runtime pools an input that is smaller than the window, and rounds towards zero. */
    struct dim steps = dim_div_floor(dim_max(slack, zero), window.stride);
    if (dim_at_least(dim_add(slack, window.stride), 1))
        return steps;
    return dim_sub(steps, dim_div_floor(dim_max(dim_sub(zero, slack), zero), window.stride));
}

static struct dim window_count(const struct node *node, struct dim length, struct window window)
{
    bool is_pool = node->input_count == 1;
    if (window.is_same) {
        bool is_dilated_pool = is_pool && node_attr(node, "dilations", ATTR_INTS);
        return is_dilated_pool ? dim_unknown() : dim_div_ceil(length, window.stride);
    }
    struct dim slack = dim_sub(dim_add(length, window.padding), window.reach);
    if (is_pool)
        return dim_add(pool_steps(node, slack, window), dim_of(1));
    /* A convolution fails if its window is larger than the padded input. */
    struct dim count = dim_add(dim_div_floor(slack, window.stride), dim_of(1));
    dim_require_at_least(count, 1);
    return count;
}

/* A pool has no weight. */
static struct shape slide(const struct node *node, const struct value *weight)
{
    struct shape shape = input_shape(node, 0);
    if (shape.rank < 0 && weight)
        shape = shape_of_rank(weight->rank);
    if (weight)
        shape.dims[1] = value_dim(weight, 0);
    for (int i = 2; i < shape.rank; i++)
        shape.dims[i] = window_count(node, shape.dims[i], window_on(node, weight, i, shape.rank));
    return shape;
}

static struct shape channels_last_conv(const struct node *node)
{
    const struct value *weight = node_input(node, 1);
    struct shape shape = input_shape(node, 0);
    if (shape.rank != 4)
        return shape_of_rank(shape.rank);
    for (int i = 1; i <= 2; i++)
        shape.dims[i] = window_count(node, shape.dims[i], window_on(node, weight, i + 1, 4));
    shape.dims[3] = value_dim(weight, 0);
    return shape;
}

static struct shape conv_transpose(const struct node *node)
{
    const struct value *weight = node_input(node, 1);
    struct shape shape = input_shape(node, 0);
    shape.dims[1] = dim_mul(value_dim(weight, 1), dim_of(node_int(node, "group", 1)));
    for (int i = 2; i < shape.rank; i++) {
        struct window window = window_on(node, weight, i, shape.rank);
        struct dim length = dim_mul(dim_sub(shape.dims[i], dim_of(1)), window.stride);
        length = dim_add(length, listed(node, "output_padding", i - 2, dim_of(0)));
        length = dim_sub(dim_add(length, window.reach), window.padding);
        bool is_chosen = window.is_same || node_attr(node, "output_shape", ATTR_INTS);
        shape.dims[i] = is_chosen ? dim_unknown() : length;
    }
    return shape;
}

static struct shape global_pool(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    for (int i = 2; i < shape.rank; i++)
        shape.dims[i] = dim_of(1);
    return shape;
}

static struct shape grid_sample(const struct node *node)
{
    struct shape shape = input_shape(node, 1);
    shape_erase(&shape, shape.rank - 1);
    shape_insert(&shape, 1, value_dim(node_input(node, 0), 1));
    shape.dims[0] = value_dim(node_input(node, 0), 0);
    return shape;
}

static struct shape columns_to_image(const struct node *node)
{
    struct int_list image = node_int_list(node, NULL, 1);
    struct int_list block = node_int_list(node, NULL, 2);
    struct shape shape = shape_of_rank(image.known ? 2 : RANK_UNKNOWN);
    struct dim area = dim_of(1);
    for (size_t i = 0; i < image.count; i++) {
        shape_append(&shape, int_list_at(&image, i));
        area = dim_mul(area, int_list_at(&block, i));
    }
    shape.dims[0] = value_dim(node_input(node, 0), 0);
    shape.dims[1] = dim_div_floor(value_dim(node_input(node, 0), 1), area);
    return shape;
}

static struct shape move_blocks(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    struct dim block = dim_of(node_int(node, "blocksize", 0));
    bool grows = node->op == OP_DEPTH_TO_SPACE;
    shape.dims[1] = (grows ? dim_div_floor : dim_mul)(shape.dims[1], dim_mul(block, block));
    for (int i = 2; i < 4; i++)
        shape.dims[i] = (grows ? dim_mul : dim_div_floor)(shape.dims[i], block);
    return shape.rank == 4 ? shape : shape_of_rank(RANK_UNKNOWN);
}

/* Only whole factors and powers of two are exact however the runtime rounds. */
static struct dim scaled(struct dim length, double scale)
{
    int exponent = 0;
    if (scale >= 1 && scale <= 1024 && scale == floor(scale))
        return dim_mul(length, dim_of((int64_t)scale));
    if (scale < 1 && scale >= 0x1p-10 && frexp(scale, &exponent) == 0.5)
        return dim_div_floor(length, dim_of((int64_t)(1 / scale)));
    return dim_unknown();
}

static struct dim resized(const struct node *node, struct dim length, size_t index)
{
    struct int_list sizes = node_int_list(node, NULL, 3);
    if (sizes.given && value_count(node_input(node, 3)) != 0) {
        bool is_exact = !strcmp(node_text(node, "keep_aspect_ratio_policy", "stretch"), "stretch");
        return is_exact ? int_list_at(&sizes, index) : dim_unknown();
    }
    const struct attr *attr = node_attr(node, "scales", ATTR_FLOATS);
    if (attr)
        return index < attr->count ? scaled(length, attr->floats[index]) : dim_unknown();
    const struct value *scales = node_input(node, node->input_count == 2 ? 1 : 2);
    const union cell *cells = value_cells(scales);
    bool crops =
        !strcmp(node_text(node, "coordinate_transformation_mode", ""), "tf_crop_and_resize");
    if (!cells || crops || !dtype_is_float(scales->dtype) || index >= (size_t)scales->cell_count)
        return dim_unknown();
    return scaled(length, cells[index].real);
}

static struct shape resize(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    struct int_list axes = node_int_list(node, "axes", SIZE_MAX);
    unsigned bits = 0;
    if (shape.rank < 0 || (axes.given && !int_list_axes(&axes, shape.rank, &bits)))
        return shape_of_rank(shape.rank);
    for (size_t i = 0; i < (axes.count ? axes.count : (size_t)shape.rank); i++) {
        int axis = axes.count ? axis_within(axes.ints[i], shape.rank) : (int)i;
        shape.dims[axis] = resized(node, shape.dims[axis], i);
    }
    return shape;
}

bool infer_spatial(const struct node *node)
{
    static struct shape (*const rules[OP_COUNT])(const struct node *) = {
        [OP_CONV_TRANSPOSE] = conv_transpose,
        [OP_MS_NHWC_CONV] = channels_last_conv,
        [OP_GLOBAL_AVERAGE_POOL] = global_pool,
        [OP_GRID_SAMPLE] = grid_sample,
        [OP_COL2IM] = columns_to_image,
        [OP_GLOBAL_LP_POOL] = global_pool,
        [OP_GLOBAL_MAX_POOL] = global_pool,
        [OP_DEPTH_TO_SPACE] = move_blocks,
        [OP_SPACE_TO_DEPTH] = move_blocks,
        [OP_RESIZE] = resize,
        [OP_UPSAMPLE] = resize,
    };
    if (rules[node->op]) {
        refine_output(node, 0, rules[node->op](node));
    } else if (node->op == OP_CONV || node->op == OP_MAX_POOL || node->op == OP_AVERAGE_POOL ||
               node->op == OP_LP_POOL) {
        refine_output(node, 0, slide(node, node_input(node, 1)));
        value_refine(node_output(node, 1), DTYPE_I64, value_shape(node->outputs[0]));
    } else if (node->op == OP_CONV_INTEGER) {
        value_refine(node->outputs[0], DTYPE_I32, slide(node, node_input(node, 1)));
    } else if (node->op == OP_QLINEAR_CONV) {
        value_refine(node->outputs[0], node_input(node, 7)->dtype,
                     slide(node, node_input(node, 3)));
    } else {
        return false;
    }
    return true;
}
