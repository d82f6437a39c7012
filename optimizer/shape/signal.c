/* Operators that step through time: recurrent layers and the short-time Fourier transform. */
#include <string.h>

#include "optimizer/shape/families.h"

static void recurrent(const struct node *node)
{
    bool batch_first = node_int(node, "layout", 0);
    bool both_ways = !strcmp(node_text(node, "direction", ""), "bidirectional");
    struct shape shape = shape_of_rank(2);
    shape.dims[0] = value_dim(node_input(node, 0), !batch_first);
    shape.dims[1] = value_dim(node_input(node, 2), 2);
    shape_insert(&shape, batch_first, dim_of(both_ways ? 2 : 1));
    refine_output(node, 1, shape);
    refine_output(node, 2, shape);
    shape_insert(&shape, batch_first, value_dim(node_input(node, 0), batch_first));
    refine_output(node, 0, shape);
}

static void short_time_fourier(const struct node *node)
{
    const struct value *signal = node_input(node, 0);
    const struct value *window = node_input(node, 2);
    struct dim frame = window ? value_dim(window, 0) : value_integer(node_input(node, 3));
    struct dim step = value_integer(node_input(node, 1));
    struct shape shape = shape_of_rank(4);
    shape.dims[0] = value_dim(signal, 0);
    if (dim_at_least(step, 1))
        shape.dims[1] =
            dim_add(dim_div_floor(dim_sub(value_dim(signal, 1), frame), step), dim_of(1));
    shape.dims[2] =
        node_int(node, "onesided", 1) ? dim_add(dim_div_floor(frame, dim_of(2)), dim_of(1)) : frame;
    shape.dims[3] = dim_of(2);
    refine_output(node, 0, shape);
}

bool infer_signal(const struct node *node)
{
    if (node->op == OP_LSTM || node->op == OP_GRU || node->op == OP_RNN)
        recurrent(node);
    else if (node->op == OP_STFT)
        short_time_fourier(node);
    else
        return false;
    return true;
}
