/* What a model file holds. Strings come from the model and need not be valid UTF-8. */
#ifndef OPTIMIZER_API_INSPECTION_H
#define OPTIMIZER_API_INSPECTION_H

#include "optimizer/api/report.h"
#include "optimizer/base/arena.h"

/* With neither a size nor a symbol, nothing is known of it. */
struct port_dim {
    int64_t size;       /* Negative if not given. */
    const char *symbol; /* NULL if not given. */
};

/* An input or an output of the model, as declared. */
struct port {
    const char *name;
    const char *type; /* "float32" for a tensor; else as in "sequence<map<int64,float32>>". */
    bool has_shape;
    bool has_default; /* An input that is also an initializer. */
    LIST(struct port_dim) dims;
};

struct opset_import {
    const char *domain; /* "ai.onnx" for the default one. */
    int64_t version;
};

struct local_function {
    const char *name; /* As a census names its calls. */
    size_t nodes;
};

struct weight_total {
    const char *type;
    uint64_t tensors, elements, size_bytes;
};

struct external_file {
    const char *location;
    uint64_t tensors;
    uint64_t needed_bytes; /* Where its last tensor ends. */
    bool found;
    uint64_t found_bytes;
};

struct inspection {
    int64_t ir_version;
    const char *producer_name, *producer_version; /* Empty if not given. */
    LIST(struct opset_import) opsets;
    LIST(struct port) inputs, outputs;
    LIST(struct local_function) functions;
    struct census census;              /* Its size is that of the model file alone. */
    LIST(struct weight_total) weights; /* One for each element type that occurs. */
    uint64_t weight_bytes;
    LIST(struct external_file *) external_files;
};

#endif
