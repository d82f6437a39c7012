/* From a file to a linked and sorted model, without its weights. */
#ifndef OPTIMIZER_IO_READER_H
#define OPTIMIZER_IO_READER_H

#include "optimizer/api/inspection.h"
#include "optimizer/api/request.h"
#include "optimizer/io/wire.h"
#include "optimizer/ir/imports.h"

struct function;

struct reader {
    struct wire wire;
    struct model *model;
    const struct request *request;
    uint64_t node_count;
    struct table data_files;    /* Of blobs or, for an outline, of its external files. */
    struct inspection *outline; /* NULL unless only an outline is read. */
    const struct node *call;    /* Set while the body of `function` is read for it. */
    const struct function *function;
};

/* The model must have its trap and arenas. Bad input raises. */
void model_read(struct model *model, const struct request *request);

/* Lists the external data files in `outline` and opens none, so no pass may run on the model. */
void model_read_outline(struct model *model, const struct request *request,
                        struct inspection *outline);

struct port read_port(struct wire *wire, const struct declaration *declaration);

/* The rest is shared by the reader's own files. */

/* If `name` is not NULL it gets the tensor's name, which is then left out of the kept fields. */
struct tensor *read_tensor(struct reader *reader, struct range message, const char **name);
struct tensor *read_sparse_tensor(struct reader *reader, const struct field *field,
                                  const char **name);
void read_declaration(struct reader *reader, struct range message, struct declaration *declaration);
struct import read_import(struct reader *reader, const struct field *field);

/* NULL for a reference to an attribute that the call leaves unset. Without a node, graphs are
 * skipped. */
struct attr *read_attr(struct reader *reader, struct node *node, struct range message,
                       unsigned depth);
void read_node(struct reader *reader, struct graph *graph, struct range message, unsigned depth);
void read_graph(struct reader *reader, struct graph *graph, struct range message, unsigned depth);

/* Resolves names by scope, recognizes operators and sorts the nodes. */
void model_link(struct model *model);

/* The same for a function's body, whose inputs are those of the call that owns it. */
void function_link(const struct function *function, struct graph *body, struct value **results);

#endif
