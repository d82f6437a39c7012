/* What a running pass works with, and how it says no. */
#ifndef OPTIMIZER_TARGET_CONTEXT_H
#define OPTIMIZER_TARGET_CONTEXT_H

#include "optimizer/api/report.h"
#include "optimizer/api/request.h"
#include "optimizer/shape/infer.h"

struct statistics;

/* What passes say of the whole model. */
struct remarks {
    LIST(struct decline) list;
};

struct context {
    struct model *model;
    const struct request *request;
    const struct options *options;
    struct statistics *statistics;
    struct remarks *remarks;
    size_t pass;     /* Index into the catalogue. */
    unsigned run;    /* Which of the job's pass runs this is. Only a pass's last one is reported. */
    size_t rewrites; /* In this run. */
    struct table *memory; /* The pass's own, for the whole job. */
    bool settled;         /* The rules that do not wait have nothing left to do. */
    bool waiting;         /* A rule that waits for that has a match. */
};

struct reason {
    bool given;
    enum why code;
    char message[256];
};

/* A decline, kept on a node that a successful rewrite would remove. */
struct note {
    unsigned run;
    const struct node *at; /* It may not have its name yet. */
    struct decline decline;
    struct note *next;
};

/* Fills `why` and returns false. A guard that returns false without it saw no near miss. */
bool decline(struct reason *why, enum why code, const char *format, ...) PRINTF_LIKE(3);

/* Whether it is a constant that external_data=keep has left in the caller's file. */
bool value_is_unsent(const struct value *value);
bool decline_unsent(struct reason *why, const struct value *value);

/* Reports `why` at node `at`. It replaces what this pass last said about `anchor`. */
void context_note(struct context *context, struct node *anchor, const struct node *at,
                  const struct reason *why);

/* Reports `why` of no node. It is for a pass that runs once. */
void context_remark(struct context *context, const struct reason *why);

/* A value that this pass made earlier in the job, under a key of its choice. NULL if it is gone. */
struct value *context_recall(const struct context *context, const void *key, size_t size);
void context_remember(struct context *context, const void *key, size_t size, struct value *value);

/* What to call a value in a message. */
const char *value_label(const struct value *value);

/* Calls `visit` on each node of each graph, in order, with dims set to that graph's scope. */
void context_visit(struct context *context, void (*visit)(struct context *, struct node *, void *),
                   void *data);

#endif
