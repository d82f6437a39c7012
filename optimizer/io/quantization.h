/* How coarsely a model file rounds, by its operators and tensors. */
#ifndef OPTIMIZER_IO_QUANTIZATION_H
#define OPTIMIZER_IO_QUANTIZATION_H

#include "optimizer/io/wire.h"

/* From the finest to the coarsest. */
enum quantization {
    QUANTIZATION_NONE,
    QUANTIZATION_WEIGHTS_8,
    QUANTIZATION_ACTIVATIONS_8,
    QUANTIZATION_WEIGHTS_4,
};

/* These raise if the message is malformed. */
enum quantization quantization_of_node(struct wire *wire, struct range node);
enum quantization quantization_of_tensor(struct wire *wire, struct range tensor);

#endif
