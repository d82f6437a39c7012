/* What each target runs: operators by element type and opset, and their forms by release. */
#ifndef OPTIMIZER_TARGET_TARGET_H
#define OPTIMIZER_TARGET_TARGET_H

#include "optimizer/target/context.h"

/* Whether the operator exists for this job's target and the model's opset, in any type. */
bool target_has(const struct context *context, enum op op);

/* Declines, with WHY_TARGET or WHY_TYPE, unless it runs in `dtype`. Its row needs .written. */
bool target_runs(const struct context *context, enum op op, enum dtype dtype, struct reason *why);

/*
 * Release 1.32 has no kernel for the Attention of opset 25, and runs its function body. That is
 * slower, and takes all that the standard does.
 */
bool target_has_attention_kernel(const struct context *context);

/* The type that a node of this type may have in the result. */
enum dtype target_type(const struct context *context, enum dtype dtype);

/* Ways to use an operator that not every provider or release gets right. */
enum form {
    FORM_NORM_WITHOUT_BIAS,
    FORM_HALF_BROADCAST_EXTREMUM,
    FORM_EMPTY_GEMM,
    FORM_HALF_SKIP_NORM,
    FORM_SKIP_RMS_NORM_WITH_BIAS,
    FORM_PACKED_WITH_BIAS,
    FORM_PACKED_WITH_ANY_HEADS, /* Another scale than the default, or values of another size. */
    FORM_EMPTY_MULTI_HEAD,      /* With no rows, queries or keys. */
    FORM_FOLDED_GROUPS,
    FORM_BIAS_OF_ONE_ROW,          /* [1, heads or 1, queries, keys] */
    FORM_BIAS_OF_ONE_HEAD,         /* [batch, 1, queries, keys] */
    FORM_LOWEST_BIAS,              /* Below -1e30. */
    FORM_KEY_MASK_OF_OTHER_LENGTH, /* The new keys are not as many as the queries. */
    FORM_KEY_MASK_FOR_NUMBERS,     /* Where the graph computes with the 0 and 1 of its mask. */
    FORM_KEY_LENGTHS,
    FORM_GROUP_QUERY,
    FORM_GROUP_QUERY_WITH_PAST,
    FORM_GROUP_QUERY_WITH_BIAS,
    FORM_GROUP_QUERY_WITH_CAP,
    FORM_GROUP_QUERY_WITH_SINKS,
    FORM_EMPTY_PAST, /* This and the next five are of the standard Attention. */
    FORM_CAP,
    FORM_MASKED_CAP,
    FORM_SCORES_AS_OUTPUT,
    FORM_GROUPS_WITH_BIAS_BY_HEAD,
    FORM_HALF_GROUPS_WITHOUT_PAST,
    FORM_ZEROS_FOR_BLIND_QUERIES, /* From another operator, in place of the standard one. */
    FORM_NORM_OF_ONE_ELEMENT,
    FORM_BYTE_BLOCKS,    /* MatMulNBits with 8 bits. */
    FORM_INTEGER_BLOCKS, /* The same operator with an accuracy_level. */
    FORM_COUNT
};

/* Whether the form is right on this job's target, in every release that must run the result. */
bool target_allows(const struct context *context, enum form form);

/* The same for a form that every target has from some release on. It declines with WHY_TARGET. */
bool target_takes(const struct context *context, enum form form, struct reason *why);

/* Notes that the node has the form, for the report's `runtime`. */
void target_note(const struct context *context, struct node *node, enum form form);

/* The first release that loads the model's IR version and opset, and runs the forms of its nodes.
 */
unsigned model_release(struct model *model);

/* Fails the job if the opset that the model was raised to is more than `runtime` loads. */
void require_opset_in_release(struct model *model, const struct options *options);

#endif
