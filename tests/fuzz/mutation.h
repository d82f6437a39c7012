/*
 * Changes a model so that it stays protobuf, and mostly stays a graph. Changed bytes seldom get
 * past the reader, and these changes reach shape inference and the passes.
 */
#ifndef TESTS_FUZZ_MUTATION_H
#define TESTS_FUZZ_MUTATION_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "onnx.pb-c.h"
#include "optimizer/api/options.h"
#include "optimizer/base/arena.h"

/* An input is a head, the options as one line of JSON, and the model. */
struct head {
    uint8_t switches;
    uint8_t weights, statistics; /* Choose how odd these numbers are. */
};

enum { LITTLE_MEMORY = 1, CHECKED = 2, SPILLS = 4, WRITES_ONCE = 8 };

/* Where the model starts, or 0 if the input has none. */
size_t model_start(const uint8_t *data, size_t size);

/* The new size, or 0 if the bytes should be changed blindly this time. */
size_t mutate_input(uint8_t *data, size_t size, size_t max_size, unsigned seed);

typedef ProtobufCBinaryData text;

/* A node, and where it stands. A function's body is given as a graph without declarations. */
struct site {
    Onnx__GraphProto *graph;
    size_t index;
    bool in_function;
};

struct mutation {
    struct arena *arena;
    uint64_t random;
    json_t *options; /* Each value is a string. */
    Onnx__ModelProto *model;
    /* Of the whole model, with subgraphs and functions. */
    LIST(struct site) sites;
    LIST(Onnx__TensorProto *) tensors;
    LIST(Onnx__ValueInfoProto *) declarations;
    LIST(Onnx__AttributeProto *) attributes;
};

#define ATTRIBUTE_TYPE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name
#define ANY_OF(m, array) ((array)[below(m, COUNT_OF(array))])
#define ANY_ITEM(m, list) ((list).items[below(m, (list).count)])

/* Protobuf's repeated fields are `FIELD` and `n_FIELD`. */
#define INSERT(m, message, field, at, item)                                                        \
    ((message)->field = with_gap(m, (message)->field, (message)->n_##field++, at,                  \
                                 sizeof(__typeof__((message)->field[0]))),                         \
     (message)->field[at] = (item))
#define APPEND(m, message, field, item)                                                            \
    do {                                                                                           \
        size_t end = (message)->n_##field;                                                         \
        INSERT(m, message, field, end, item);                                                      \
    } while (0)
#define DROP_ANY(m, message, field)                                                                \
    drop_any(m, (message)->field, &(message)->n_##field, sizeof(__typeof__((message)->field[0])))

/* mutation.c */
size_t below(struct mutation *m, size_t count); /* 0 if the count is. */
bool one_in(struct mutation *m, size_t count);
void *with_gap(struct mutation *m, const void *items, size_t count, size_t at, size_t size);
void drop_any(struct mutation *m, void *items, size_t *count, size_t size);
void *new_message(struct mutation *m, const ProtobufCMessageDescriptor *descriptor);
text text_of(const char *string);
text new_name(struct mutation *m);

/* mutation_values.c */
Onnx__TensorProto *any_tensor(struct mutation *m, text name);
Onnx__ValueInfoProto *any_declaration(struct mutation *m, text name);
Onnx__AttributeProto *any_attribute(struct mutation *m, text name);
void change_tensor(struct mutation *m);
void change_declaration(struct mutation *m);
void change_attribute(struct mutation *m);

/* mutation_nodes.c */
void import_domain(struct mutation *m, const char *domain);
void change_node(struct mutation *m);

/* mutation_options.c */
void change_option(struct mutation *m);

/* mutation_scopes.c */
void change_scope(struct mutation *m);

#endif
