/* A model in memory. Values know their producer and all their uses; names matter only in files. */
#ifndef OPTIMIZER_IR_GRAPH_H
#define OPTIMIZER_IR_GRAPH_H

#include "optimizer/base/table.h"
#include "optimizer/ir/tensor.h"
#include "optimizer/ops/op.h"

#define MAX_GRAPH_DEPTH 32
#define MAX_RANK 12 /* A value of higher rank counts as one of unknown rank. */
#define RANK_UNKNOWN (-1)

struct calls;
struct dim;
struct dims;
struct functions;
struct import;
union cell;
struct note;
struct origins;
struct quantizer;
struct reader;

/* One input of a node or, where `node` is NULL, one output of `graph`. */
struct use {
    struct value *value; /* NULL for an optional input that is left out. */
    struct node *node;
    union {
        struct graph *graph;
        const char *unlinked_name; /* Until the model is linked. */
    };
    struct use *previous, *next;
};

struct value {
    const char *name;
    struct graph *graph;
    struct node *producer;
    struct use *uses;
    struct tensor *tensor; /* Of an initializer or a Constant node. See value_tensor(). */
    uint32_t id;
    bool is_input;
    bool pinned; /* Named by a field that we copy unread, so it must stay and keep its name. */
    bool dead;

    /* What inference has proved. Read these through shape/facts.h. */
    enum dtype dtype;
    int rank;
    int32_t cell_count;
    const struct dim *dims;
    const union cell *cells;
};

/* Numbered as in AttributeProto.AttributeType. */
enum attr_type {
    ATTR_FLOAT = 1,
    ATTR_INT = 2,
    ATTR_STRING = 3,
    ATTR_TENSOR = 4,
    ATTR_GRAPH = 5,
    ATTR_FLOATS = 6,
    ATTR_INTS = 7,
};

/* A tensor or a graph inside an attribute, and the protobuf field that it came in. */
struct nested {
    uint32_t field;
    struct tensor *tensor;
    struct graph *graph;
    struct nested *next;
};

struct attr {
    const char *name;
    enum attr_type type; /* 0 if it was too large to decode. */
    size_t count;        /* Of ints, floats or characters. */
    union {
        int64_t integer;
        float real;
        const char *text;
        const int64_t *ints;
        const float *floats;
    };
    struct nested *nested;
    struct kept kept; /* All but `nested`. Empty for an attribute that a pass made. */
    struct attr *next;
};

struct node {
    enum op op;
    bool dead;
    bool is_new;                      /* A pass made it. */
    bool is_sharded;                  /* A kept field names its inputs and outputs. */
    bool needed;                      /* For inference: an output of the model depends on it. */
    unsigned release;                 /* The first that runs the forms that a pass gave it. */
    uint32_t site;                    /* Of a plan, from 1, if it does that site's work. */
    size_t position;                  /* In its graph, as of the last sort. */
    const char *type, *domain, *name; /* The last two are NULL where the file has none. */
    struct use *inputs;
    struct value **outputs; /* NULL for an optional output that is left out. */
    size_t input_count, output_count;
    struct attr *attrs;
    struct kept kept;
    struct origins *origins; /* Of a new node. */
    struct note *notes;      /* Why passes declined here. */
    struct graph *graph;
    const struct node *ahead; /* A few places on, as of the last sort. Only for prefetching. */
    struct node *previous, *next;
};

struct declared_dim {
    int64_t size;       /* Negative if not given. */
    const char *symbol; /* NULL if not given. */
};

/* A ValueInfoProto. */
struct declaration {
    const char *name;
    struct value
        *value; /* For an output, see graph.outputs instead. NULL if nothing has the name. */
    enum dtype dtype;
    bool has_shape;
    bool is_restated;   /* The writer takes the type and the dims from here, not from `kept`. */
    bool has_new_shape; /* The dims are not those of the file's shape, edited, but replace it. */
    int rank;
    struct declared_dim *dims; /* Inference trusts those of the model's inputs alone. */
    struct kept kept;          /* All but the name. */
};

struct graph {
    struct model *model;
    struct node *owner; /* NULL for the main graph. */
    bool dead;
    bool inputs_inferred; /* For the body of a loop. */
    struct node *first, *last;
    struct node **file_order; /* Set if the file's nodes were not sorted. It ends with NULL. */
    LIST(struct value *) initializers; /* Dead ones stay in the list. */
    LIST(struct declaration) inputs, declared_outputs, hints;
    LIST(const char *) annotated;
    struct use *outputs; /* As many as declared_outputs. */
    struct kept kept;
    struct graph *next; /* In the model's list, where a graph comes before those inside it. */
};

struct model {
    struct trap *trap;
    struct arena *arena;   /* Lives as long as the job. */
    struct arena *scratch; /* Whoever takes from it rewinds it. */
    int fd;
    const struct reader *reader;
    uint64_t file_size, data_bytes; /* Of the model file, and of its external data files. */

    int64_t ir_version;
    bool has_new_ir_version;
    int64_t opset;          /* Of the default domain; 0 if it is not imported. */
    struct import *imports; /* The last first. */
    struct table imports_by_domain;
    struct functions *functions; /* NULL if it has none. */
    struct calls *calls;         /* Of those, once something has looked for them. */
    bool trainable;              /* It has training_info, which may change any initializer. */
    bool redefined[OP_COUNT];    /* A local function has taken the operator's name. */
    struct kept kept_before, kept_after; /* The graph. */
    struct graph *graph, *last_graph;

    struct slab nodes, values; /* Apart from names and attributes, which a sweep does not read. */

    bool has_had[OP_COUNT]; /* Spares a rule its sweep where it cannot match. */
    bool changed;
    uint32_t value_ids;
    uint32_t fresh_names;
    uint64_t decoded_bytes; /* Spent on tensors that were not stored as raw bytes. */
    int64_t cell_count;     /* Spent on tracking the elements of values. */
    struct dims *dims;
    struct quantizer *quantizer; /* The plan that the passes that quantize share. */
};

/* A sweep over a graph that outgrows the cache mostly waits for memory, so this fetches early. */
static inline struct node *node_next(const struct node *node)
{
    const struct node *soon = node->ahead;
    if (soon && soon->ahead) {
        __builtin_prefetch(soon->ahead);
        __builtin_prefetch(&soon->ahead->outputs);
        __builtin_prefetch(&soon->ahead->next);
        __builtin_prefetch(soon->inputs);
        __builtin_prefetch(soon->outputs);
    }
    return node->next;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared, not evaluated.
#define FOR_EACH_NODE(n, g) for (struct node *n = (g)->first; n; n = node_next(n))
#define FOR_EACH_USE(u, v) for (struct use *u = (v)->uses; u; u = u->next)
#define FOR_EACH_GRAPH(g, m) for (struct graph *g = (m)->graph; g; g = graph_next(g))
// NOLINTEND(bugprone-macro-parentheses)

struct graph *graph_create(struct model *model, struct node *owner);
struct graph *graph_next(struct graph *graph);
struct graph *graph_parent(const struct graph *graph);

/* Whether `inner` is `outer` or lies inside it. */
bool graph_encloses(const struct graph *outer, const struct graph *inner);

struct value *value_create(struct graph *graph, const char *name);

/* The value's tensor if no caller can replace it, else NULL. */
struct tensor *value_tensor(const struct value *value);

/* The producer if it is an `op`, else NULL. A NULL value has none. */
struct node *value_made_by(const struct value *value, enum op op);

/* The node that has every use of the value, else NULL. */
struct node *value_only_reader(const struct value *value);
bool value_is_output(const struct value *value);

struct graph *use_graph(const struct use *use);

/* The node of `graph` that has the use, or whose subgraph has it. NULL for its own outputs. */
struct node *use_node_in(const struct use *use, const struct graph *graph);

/* Makes a node with room for its inputs and outputs, in no graph's list yet. */
struct node *node_create(struct graph *graph, size_t input_count, size_t output_count);

/* NULL where there is no such input or output. */
struct value *node_input(const struct node *node, size_t index);
struct value *node_output(const struct node *node, size_t index);

/* Of a node with two inputs, the one that is not `value`. */
struct value *node_other_input(const struct node *node, const struct value *value);

/* What to call the node in a message: its name, else its first output's, else its type. */
const char *node_label(const struct node *node);

/* The attribute, or the fallback, unless it is there with that very type. */
const struct attr *node_attr(const struct node *node, const char *name, enum attr_type type);
int64_t node_int(const struct node *node, const char *name, int64_t fallback);
float node_float(const struct node *node, const char *name, float fallback);
const char *node_text(const struct node *node, const char *name, const char *fallback);
struct graph *node_graph(const struct node *node, const char *name);

/* Whether it is a switch that is neither 0 nor 1. Some kernels take that for on, and some for off.
 */
bool attr_is_odd_switch(const struct attr *attr);

/* Iterates over a node's subgraphs. Start from a zeroed cursor. */
struct subgraph_cursor {
    const struct attr *attr;
    const struct nested *nested;
};
struct graph *node_next_subgraph(const struct node *node, struct subgraph_cursor *cursor);

#endif
