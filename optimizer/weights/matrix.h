/* The weight of a product, as the quantizers take it. */
#ifndef OPTIMIZER_WEIGHTS_MATRIX_H
#define OPTIMIZER_WEIGHTS_MATRIX_H

#include "optimizer/weights/tasks.h"
#include "optimizer/weights/transform.h"

struct matrix {
    struct blob floats;
    uint64_t inputs, outputs;
    bool is_by_output;          /* Its rows are the outputs. Otherwise they are the inputs. */
    const float *input_factors; /* Each input's numbers are to be multiplied by one. */
};

/*
 * A search for each output's largest magnitude. Without VNNI, x86 adds the products of inputs 2k
 * and 2k + 1 in 16 bits, which saturate unless the two weights sum to at most 128. With `pairs`,
 * those sums count too.
 */
struct survey {
    struct matrix matrix;
    bool pairs;
    float *peaks; /* One for each output, from LEAST_PEAK up. Not finite if a number is not. */
};

/* Reads each matrix once, on the threads of the request's crew, and fills in `peaks`. */
void surveys_run(struct arena *arena, struct survey *const *surveys, size_t count,
                 const struct request *request);

/* The largest int8 that stands for a peak. Two of them that are rounded up sum to one more. */
#define BYTE_REACH 127.0F

/* The matrix as int8, in its own layout. Each output's peak becomes BYTE_REACH. */
struct blob matrix_to_bytes(struct arena *arena, const struct matrix *matrix, const float *peaks);

/* The same matrix in the other layout. */
struct matrix matrix_transposed(struct arena *arena, struct matrix matrix);

#endif
