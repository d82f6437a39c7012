/* What must be known of a model file before a runtime gets it. */
#ifndef OPTIMIZER_IO_SCAN_H
#define OPTIMIZER_IO_SCAN_H

#include <stdbool.h>

#include "optimizer/io/quantization.h"

/* Leaves room in a path for the folder that the file is put in. */
#define LOCATION_LENGTH_MAX 1024

typedef enum status (*location_fn)(void *context, const char *location, struct error *err);

struct scan {
    location_fn visit; /* Optional. Called for each tensor that names a data file. */
    void *context;
    bool has_half;                  /* A tensor, an input or an output is float16 or bfloat16. */
    enum quantization quantization; /* The coarsest that it holds. */
};

/*
 * Unlike the reader, this looks wherever a runtime may find a tensor, such as in functions and
 * sparse tensors, and at every location that a tensor gives. It allocates nothing.
 */
MUST_CHECK enum status scan_model(int fd, struct scan *scan, struct error *err);

/* The same walk for the reader, which copies functions unread. It raises. */
bool function_has_external_data(struct wire *wire, struct range function);

#endif
