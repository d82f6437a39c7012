#include "optimizer/ir/tensor.h"

int64_t dims_product(const int64_t *dims, size_t rank)
{
    int64_t count = 1;
    for (size_t i = 0; i < rank; i++)
        if (dims[i] < 0 || __builtin_mul_overflow(count, dims[i], &count))
            return -1;
    return count;
}

struct tensor *tensor_create(struct arena *arena, enum dtype dtype, const int64_t *dims,
                             size_t rank, struct blob data)
{
    struct tensor *tensor = NEW(arena, struct tensor, 1);
    tensor->dtype = dtype;
    tensor->rank = rank;
    tensor->dims = arena_copy(arena, dims, rank, sizeof *dims);
    tensor->count = dims_product(dims, rank);
    tensor->data = data;
    return tensor;
}
