/* A tensor's reference to a data file. */
#ifndef OPTIMIZER_IO_EXTERNAL_H
#define OPTIMIZER_IO_EXTERNAL_H

#include "onnx.pb-c.h"
#include "optimizer/io/reader.h"

/* From this size on a tensor is a weight: it goes to a data file, or stays in the one it has. */
#define WEIGHT_BYTES 1024

/* Sets the tensor's storage and data from the reference in its header. */
void locate_external(struct reader *reader, const Onnx__TensorProto *header, const char *name,
                     struct tensor *tensor);

/* A function is copied unread, so a reference in it could only be left dangling. That raises. */
void refuse_external_in_function(struct reader *reader, struct range function, const char *name);

#endif
