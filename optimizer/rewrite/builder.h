/* Makes nodes and constants, and puts them in the place of old ones. */
#ifndef OPTIMIZER_REWRITE_BUILDER_H
#define OPTIMIZER_REWRITE_BUILDER_H

#include "optimizer/target/context.h"

struct builder {
    struct context *context;
    struct graph *graph;
    struct node *before;        /* New nodes go just before it. */
    LIST(struct value *) loose; /* What may have been left unused. */
    const struct node *origin;  /* What new nodes stand for, if that is not `before`. */
    struct origins *origins;    /* Of the newest nodes, which stand for `last_origin`. */
    const struct node *last_origin;
    uint32_t site; /* For the new nodes. */
};

struct builder builder_at(struct context *context, struct node *before);

/* Gives every use of `old` to `with`. Names that the caller of the model sees are kept. */
void builder_replace(struct builder *b, struct value *old, struct value *with);

/* Removes what is now unused, old or new. It counts nothing. */
void builder_commit(struct builder *b);

/* Replaces, commits, and counts one rewrite. */
void builder_rewrite(struct builder *b, struct value *old, struct value *with);

#define VALUES(...)                                                                                \
    (struct value *const[]){__VA_ARGS__},                                                          \
        sizeof((struct value *const[]){__VA_ARGS__}) / sizeof(struct value *)

/* A node that still takes attributes. Trailing NULL inputs are dropped. */
struct node *stage_node(struct builder *b, enum op op, struct value *const *inputs, size_t count);
#define STAGE(b, op, ...) stage_node(b, op, VALUES(__VA_ARGS__))

/* Gives a staged node a further output. Those skipped on the way stay empty. */
struct value *stage_output(struct builder *b, struct node *node, size_t index);

/* Names and texts must outlive the job; lists are copied. */
void stage_int(struct node *node, const char *name, int64_t integer);
void stage_float(struct node *node, const char *name, float real);
void stage_text(struct node *node, const char *name, const char *text);
void stage_ints(struct node *node, const char *name, const int64_t *ints, size_t count);
void stage_attrs_of(struct node *node, const struct node *from);

/* Infers a staged node's outputs, and returns the first. */
struct value *stage_finish(struct node *node);
#define BUILD(b, op, ...) stage_finish(STAGE(b, op, __VA_ARGS__))

/* A constant in the builder's graph, or in `home`, which must enclose that. */
struct value *build_tensor(struct builder *b, struct tensor *tensor);
struct value *build_tensor_in(struct builder *b, struct graph *home, struct tensor *tensor);

struct value *build_ints(struct builder *b, const int64_t *ints, size_t count);
#define INTS(...)                                                                                  \
    (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

/* Every element is `fill`. The type is one that we compute in, and the caller bounds the size. */
struct value *build_filled(struct builder *b, enum dtype dtype, const int64_t *dims, size_t rank,
                           double fill);
struct value *build_scalar(struct builder *b, enum dtype dtype, double scalar);

/* A constant copy of a value for which value_is_evaluated() holds. */
struct value *build_evaluated(struct builder *b, const struct value *value);

/* These spell the operator as the model's opset does, and add nothing where it would be idle. */
struct value *build_cast(struct builder *b, struct value *x, enum dtype to);
struct value *build_transpose(struct builder *b, struct value *x, const int64_t *permutation,
                              size_t rank);
struct value *build_unsqueeze(struct builder *b, struct value *x, const int64_t *axes,
                              size_t count);
struct value *build_squeeze(struct builder *b, struct value *x, const int64_t *axes, size_t count);
struct value *build_concat(struct builder *b, int64_t axis, struct value *const *parts,
                           size_t count);
struct value *build_slice(struct builder *b, struct value *x, int64_t axis, int64_t start,
                          int64_t end);
/* ReduceSum and its kin, over axes that count from the front. */
struct value *build_reduce(struct builder *b, enum op op, struct value *x, const int64_t *axes,
                           size_t count, bool keeps_dims);
struct value *build_gather(struct builder *b, struct value *x, int64_t axis, struct value *indices);

/* `dims` is Reshape's input, 0 and -1 included. A constant just gets new dims. */
struct value *build_reshape(struct builder *b, struct value *x, const int64_t *dims, size_t rank);

#endif
