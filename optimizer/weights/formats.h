/* The formats in which float32 weights can be stored. */
#ifndef OPTIMIZER_WEIGHTS_FORMATS_H
#define OPTIMIZER_WEIGHTS_FORMATS_H

#include "optimizer/weights/transform.h"

#define LARGEST_HALF 65504.0F
#define SMALLEST_NORMAL_HALF 0x1p-14F

/* A format turns each block of numbers into some bytes of each of its tensors. */
struct format {
    size_t block;
    size_t tensor_count;
    size_t block_bytes[OUTPUTS_MAX];
    bool is_costly;
    /* It raises each number to at least `floor` first. */
    void (*encode)(const float *from, size_t blocks, float floor, uint8_t *const *to);
};

enum format_name { FORMAT_FLOAT16, FORMAT_COUNT };

extern const struct format formats[FORMAT_COUNT];

/* Fills one blob for each of the format's tensors. `floats` holds whole blocks. */
void blob_encode(struct arena *arena, struct blob floats, const struct format *format, float floor,
                 struct blob *tensors);

/* Float16 numbers as float32. */
struct blob blob_unhalve(struct arena *arena, struct blob halves);

/* Of each byte the low four bits, two to a byte with the first one low. The count is even. */
struct blob blob_to_nibbles(struct arena *arena, struct blob bytes);

#endif
