/* A matrix in a few bits a number, where each block of an output's inputs has a scale. */
#ifndef OPTIMIZER_WEIGHTS_BLOCKS_H
#define OPTIMIZER_WEIGHTS_BLOCKS_H

#include "optimizer/weights/matrix.h"

struct blocking {
    struct matrix matrix;
    const float *output_factors; /* Each output's numbers are multiplied by one. */
    const float *importance;     /* What an error in each input's numbers costs; at most 1. */
    unsigned bits;               /* 4 or 8 */
    size_t block;                /* A multiple of 8, up to BLOCK_MAX. */
    bool is_signed;              /* Each code is an int8. Otherwise 0 is the lowest of `bits`. */
    float peak;                  /* No number is larger, with the factors applied. */
    /*
     * Optional: the inputs x inputs factor U that PROBE_MOMENTS describes. With it, each input's
     * rounding errors are made up for in the later ones (Frantar et al. 2022).
     */
    struct blob carry;
};

/* Both are [outputs, blocks]. The last block is filled up with zeros, and a scale has any sign. */
struct blocks {
    struct blob codes, scales;
    uint64_t count; /* In each output. */
};

struct blocks blocks_describe(struct arena *arena, const struct blocking *blocking);

#endif
