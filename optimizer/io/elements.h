/* The elements of a tensor, whichever of TensorProto's fields they are stored in. */
#ifndef OPTIMIZER_IO_ELEMENTS_H
#define OPTIMIZER_IO_ELEMENTS_H

#include "optimizer/io/wire.h"

/* The typed field that holds elements of this type, and how many entries `count` of them take. */
uint32_t list_field_of(enum dtype dtype);
uint64_t list_entries_for(enum dtype dtype, uint64_t count);

/* How many entries one occurrence of a typed field holds, packed or not. */
uint64_t list_count_entries(struct wire *wire, const struct field *field);

/*
 * Makes `tensor->data` usable. That fails for an opaque tensor, and for a list that would take
 * too much memory to decode.
 */
bool tensor_open(struct model *model, struct tensor *tensor);

/* The bytes of an opened tensor, in `arena`. The caller bounds the size. */
uint8_t *tensor_load(const struct tensor *tensor, struct arena *arena);

uint64_t tensor_raw_size(const struct tensor *tensor);

/* Raises unless a tensor has as many bytes or values, the `unit`, as its dims need. */
void tensor_require_size(struct model *model, const char *name, const struct tensor *tensor,
                         uint64_t found, uint64_t needed, const char *unit);

#endif
