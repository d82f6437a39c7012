/* What a job did and what it left. Strings come from the model and need not be valid UTF-8. */
#ifndef OPTIMIZER_API_REPORT_H
#define OPTIMIZER_API_REPORT_H

#include "optimizer/api/options.h"
#include "optimizer/api/probes.h"
#include "optimizer/base/arena.h"

#define WHY_TABLE(X)                                                                               \
    X(WHY_CONSTANT, "constant")                                                                    \
    X(WHY_SHAPE, "shape")                                                                          \
    X(WHY_TYPE, "type")                                                                            \
    X(WHY_LAYOUT, "layout")                                                                        \
    X(WHY_SHARED_VALUE, "shared_value")                                                            \
    X(WHY_UNEXPECTED_OP, "unexpected_op")                                                          \
    X(WHY_TARGET, "target")                                                                        \
    X(WHY_NEEDS_ASSUMPTION, "needs_assumption")                                                    \
    X(WHY_DATA_NOT_SENT, "data_not_sent")                                                          \
    X(WHY_NO_GAIN, "no_gain")                                                                      \
    X(WHY_KEPT, "kept")                                                                            \
    X(WHY_UNSEEN, "unseen")

enum why {
#define X(name, code) name,
    WHY_TABLE(X)
#undef X
};

const char *why_code(enum why why);

struct decline {
    size_t pass;      /* Index into the catalogue. */
    const char *node; /* Its name, else its first output's; empty if the whole pass is meant. */
    enum why code;
    const char *message;
};

/* What an option that was asked for has left undone. */
struct option_note {
    const char *option, *message;
};

struct op_count {
    const char *name; /* The type, after "domain." unless that is the default one. */
    size_t count;
};

struct port; /* See inspection.h. */

struct ports {
    struct port *items;
    size_t count;
};

struct interface_report {
    struct ports inputs, outputs;
    size_t left_out; /* Of both, as the lists have a limit. */
};

/* Counts include subgraphs. */
struct census {
    size_t nodes;
    int64_t opset; /* Of the default domain; 0 if it is not imported. */
    uint64_t size_bytes;
    const struct op_count *ops; /* Sorted by name. */
    size_t op_kinds;
    struct interface_report interface;
};

struct drawn_attribute {
    const char *name, *value;
};

struct drawn_node {
    const char *op, *name;
    bool is_new;
    const size_t *inputs; /* Earlier nodes of the drawing. */
    size_t input_count;
    LIST(struct drawn_attribute) attributes;
    /* Only in the drawing of the result. */
    struct ports reads, writes;
    LIST(size_t) replaces; /* Nodes of the other drawing. */
};

struct drawing {
    const struct drawn_node *nodes;
    size_t count;
};

/* A part that the model repeats or, if it is small and repeats nothing, all of it. */
struct repeated_block {
    size_t repeats; /* 0 if there is nothing to draw. */
    struct drawing before, after;
};

struct report {
    struct options options;
    bool exact;       /* No lossy pass rewrote anything. */
    bool quantized;   /* A pass that quantizes did. */
    unsigned runtime; /* The oldest RELEASE that runs the result. */
    uint64_t digest;  /* Of the graph before the precision passes, if there are assumptions. */
    size_t counters[PASS_COUNT_MAX];
    const struct decline *declines;
    size_t decline_count;
    LIST(struct option_note) notes;
    struct census before, after;
    struct repeated_block block;
    struct probes probes; /* Empty unless the request asked for them. */
    const struct site_report *sites;
    size_t site_count;
    double read_ms, passes_ms, plan_ms;
};

#endif
