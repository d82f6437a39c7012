/* A model's local functions. They stay bytes in the file until a call is expanded. */
#ifndef OPTIMIZER_IO_FUNCTIONS_H
#define OPTIMIZER_IO_FUNCTIONS_H

#include "optimizer/io/reader.h"

struct function {
    const char *name, *domain;
    struct field field;
    bool is_defined_twice;
    LIST(const char *) inputs, outputs;
    LIST(struct import) imports;
    struct attr *defaults;
};

struct functions {
    struct reader *reader;
    LIST(struct function *) all;
    struct table by_name;
    uint64_t expanded_bytes;
};

/* Notes a FunctionProto of the model that is being read. */
void read_function(struct reader *reader, const struct field *whole);

/* NULL if the node calls none. */
const struct function *function_called_by(const struct node *node);

/* What keeps this call from being expanded, as the end of a sentence. NULL if nothing does. */
const char *function_obstacle(const struct function *function, const struct node *call);

/*
 * Reads the body anew, as a graph inside `call` with the call's inputs and attributes, and has the
 * model import what it needs. `results` gets a value for each output of the call. Bad input raises.
 */
struct graph *function_expand(const struct function *function, struct node *call,
                              struct value **results);

/* What an attribute of a function's body refers to, under its own name. NULL if that is unset. */
struct attr *function_argument(const struct reader *reader, const char *name,
                               const char *reference);

#endif
