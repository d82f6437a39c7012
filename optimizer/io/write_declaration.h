/* Writes ValueInfoProtos. */
#ifndef OPTIMIZER_IO_WRITE_DECLARATION_H
#define OPTIMIZER_IO_WRITE_DECLARATION_H

#include "optimizer/io/encoder.h"

/* The graph's inputs, outputs and value_info. */
void put_declarations(struct encoder *e, const struct graph *graph);

#endif
