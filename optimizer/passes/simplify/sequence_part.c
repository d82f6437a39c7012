#include "optimizer/passes/simplify/sequence_part.h"

static bool size_at(const struct int_list *sizes, size_t index, int64_t *size)
{
    return dim_constant(int_list_at(sizes, index), size) && *size >= 0 && *size <= LARGEST_DIM;
}

/* Where the part starts and ends, given one size for all parts or a list of them. */
static bool find_bounds(const struct match *m, int64_t bounds[2])
{
    const struct node *split = match_node(m, "parts");
    struct int_list sizes = node_int_list(split, NULL, 1);
    int64_t index = 0;
    int64_t size = 0;
    /* ONNX Runtime heeds keepdims beside a single size, and the standard does not. */
    if (!sizes.known || !dim_constant(value_integer(match_value(m, "index")), &index) ||
        index > LARGEST_DIM || (!node_int(split, "keepdims", 1) && node_input(split, 1)->rank != 1))
        return false;
    if (node_input(split, 1)->rank == 0) {
        if (index < 0 || !size_at(&sizes, 0, &size))
            return false;
        bounds[0] = index * size;
        bounds[1] = bounds[0] + size;
        return true;
    }
    index += index < 0 ? (int64_t)sizes.count : 0;
    if (index < 0 || (size_t)index >= sizes.count || node_input(split, 1)->rank != 1)
        return false;
    bounds[1] = 0;
    for (size_t i = 0; i <= (size_t)index; i++) {
        if (!size_at(&sizes, i, &size))
            return false;
        bounds[0] = bounds[1];
        bounds[1] += size;
    }
    return true;
}

bool sequence_part_guard(const struct match *m, struct reason *why)
{
    (void)why;
    int64_t bounds[2];
    if (node_input(match_node(m, "parts"), 1))
        return find_bounds(m, bounds);
    return match_value(m, "index")->rank == 0;
}

struct value *sequence_part_rewrite(struct builder *b, const struct match *m)
{
    const struct node *split = match_node(m, "parts");
    int64_t axis = node_int(split, "axis", 0);
    struct value *x = match_value(m, "x");
    struct value *index = match_value(m, "index");
    int64_t bounds[2] = {0};
    if (node_input(split, 1)) {
        find_bounds(m, bounds);
        return build_slice(b, x, axis, bounds[0], bounds[1]);
    }
    if (node_int(split, "keepdims", 1))
        index = build_unsqueeze(b, index, INTS(0));
    return build_gather(b, x, axis, index);
}
