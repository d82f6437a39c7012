/* A constant's type and dims, and a description of where its bytes are. */
#ifndef OPTIMIZER_IR_TENSOR_H
#define OPTIMIZER_IR_TENSOR_H

#include "optimizer/base/dtype.h"
#include "optimizer/weights/blob.h"

/* Stretches of the model file that hold whole protobuf fields, to be written back untouched. */
struct extent {
    uint64_t offset, size;
    struct extent *next;
};

struct kept {
    struct extent *first, *last;
};

enum storage {
    STORAGE_RAW,       /* `data` has the elements as raw_data would. */
    STORAGE_LIST,      /* They are varints, or in several pieces, in the payload. */
    STORAGE_OPAQUE,    /* Strings, segments, sparse tensors, unknown types: only ever copied. */
    STORAGE_ELSEWHERE, /* In a data file that the result refers to, as the input did. */
};

struct tensor {
    enum dtype dtype;
    enum storage storage;
    bool sparse;
    bool data_is_kept; /* The payload is written back, rather than `data`. */
    size_t rank;
    const int64_t *dims;
    int64_t count;
    struct blob data;
    const struct triangle *triangle; /* What shape/element_constant.c found on reading it. */
    struct kept kept; /* Empty for a tensor that a pass made. An initializer's name is not in it. */
    struct kept payload; /* The fields that hold the elements or say where they are. */
};

/* The number of elements, or -1 if a dim is negative or the product overflows. */
int64_t dims_product(const int64_t *dims, size_t rank);

struct tensor *tensor_create(struct arena *arena, enum dtype dtype, const int64_t *dims,
                             size_t rank, struct blob data);

#endif
