/* The operators whose meaning we know. An operator is its domain and its type together. */
#ifndef OPTIMIZER_OPS_OP_H
#define OPTIMIZER_OPS_OP_H

#include "optimizer/api/options.h"

#define MICROSOFT_DOMAIN "com.microsoft"
#define ANY_COUNT SIZE_MAX

/* Before this, arithmetic broadcast by other rules. */
#define OLDEST_KNOWN_OPSET 7

enum op {
    OP_UNKNOWN,
#define OP(name, ...) OP_##name,
#include "optimizer/ops/table.h"
#undef OP
    OP_COUNT
};

/* How the outputs' shapes and types follow. From RETYPED to CONTROL, each operator needs a case. */
enum family {
    FAMILY_OPAQUE,    /* They do not. */
    FAMILY_CONSTANT,  /* From its tensor. */
    FAMILY_SAME,      /* The first input's shape and type. */
    FAMILY_BROADCAST, /* The inputs broadcast, in the type that they share. */
    FAMILY_TEST,      /* The inputs broadcast, as booleans. */
    FAMILY_REDUCTION, /* The first input, less the axes that it is given. */
    FAMILY_RETYPED,   /* In shape/elementwise.c: as SAME or BROADCAST, but for the type. */
    FAMILY_LAYOUT,    /* This and the rest are in the file of that name in shape/. */
    FAMILY_INDEXING,
    FAMILY_CONTRACTION,
    FAMILY_SPATIAL,
    FAMILY_SIGNAL,
    FAMILY_FUSED,
    FAMILY_CONTROL,
};

/* Leaving out one of the first four is wrong. Leaving out any other costs a rewrite or accuracy. */
enum trait {
    TRAIT_VARIADIC = 1 << 0,    /* Every input that a node lists must be present. */
    TRAIT_MAY_VARY = 1 << 1,    /* Equal inputs and attributes may give different results. */
    TRAIT_QUANTIZES = 1 << 2,   /* Or dequantizes. Runtimes look for it, so it must stay. */
    TRAIT_NONSTANDARD = 1 << 3, /* It is in the default domain, yet onnx.checker refuses it. */
    TRAIT_PREDATES_STANDARD = 1 << 4, /* ONNX Runtime has it before `since` too. */

    TRAIT_POINTWISE = 1 << 5,        /* It may move across a Transpose, in any layout alike. */
    TRAIT_COMMUTES = 1 << 6,         /* It has two inputs, whose order does not matter. */
    TRAIT_CASTS = 1 << 7,            /* It gives its first input in another type. */
    TRAIT_MEASURES = 1 << 8,         /* It reads its input's dims, and no element. */
    TRAIT_RESHAPES = 1 << 9,         /* The first input's elements in order, under other dims. */
    TRAIT_VIEW = 1 << 10,            /* An index map of its first input, for view_follow(). */
    TRAIT_PRODUCT = 1 << 11,         /* A matrix product that is not quantized. */
    TRAIT_INTEGER_PRODUCT = 1 << 12, /* One that is, and that may stand in an attention. */
    TRAIT_ATTENDS = 1 << 13,         /* A whole attention in floats, which may take a cache. */
    TRAIT_CARRIES_CACHE = 1 << 14,   /* Exporters put it between a cache and what appends to it. */
    TRAIT_REQUANTIZED = 1 << 15,     /* ONNX Runtime carries a DequantizeLinear across it. */

    /* Its elements are computed: by shape/arithmetic.c twice, and by shape/element_math.c. */
    TRAIT_FOLDS_INTEGERS = 1 << 16,
    TRAIT_FOLDS_REALS = 1 << 17,
    TRAIT_FOLDS_BOUNDS = 1 << 18,

    /* What float16 must know of its numbers. */
    TRAIT_BOUNDED = 1 << 19,      /* Its first output is of modest size whatever comes in. */
    TRAIT_NEEDS_DIGITS = 1 << 20, /* It makes an angle or a whole number of its inputs. */
    TRAIT_COUNTS = 1 << 21,       /* It gives positions or lengths. */
    TRAIT_GROWS = 1 << 22,        /* It gives exponentials, or long sums or products. */
};

enum half_kind {
    HALF_KIND_NONE,
    HALF_KIND_EITHER, /* It takes float16 or float32 as it comes. */
    HALF_KIND_PLAIN,
    HALF_KIND_MOVES,     /* It computes nothing. */
    HALF_KIND_CONTRACTS, /* It sums products, which is where float16 gains. */
};

/*
 * A letter for each input and output, the last of which repeats. T has the node's type. t may have
 * another, and follows the node if it is float32. A dash stays as it is.
 */
struct half_form {
    enum half_kind kind;
    const char *inputs, *outputs;
};

/*
 * How the rows of the first input, which lie along its last axis, pass through. Pointwise and
 * quantizing operators, reductions and layout operators need no entry.
 */
enum rows_kind {
    ROWS_MIXED,     /* A row of the result may depend on several, as with a dynamic scale. */
    ROWS_PRODUCT,   /* Each is multiplied by the same matrix. */
    ROWS_OF_ONE,    /* Each is worked on alone, if the node's axis is the last. */
    ROWS_OF_TWO,    /* The same, together with its row of the second input. */
    ROWS_PLACED,    /* Each is worked on alone, but by where it stands. */
    ROWS_ATTENTION, /* Those of the queries stay apart, and those of the keys are mixed. */
};

/* All that is known of an operator, short of its algorithms. The rows are in table.h. */
struct op_row {
    const char *type;
    size_t required_inputs, most_inputs, most_outputs;
    const char *attributes;
    struct half_form half;
    enum family family;
    unsigned traits;
    enum rows_kind rows;

    /*
     * Of an operator that a fusion makes: a bit for each dtype in which it may be written on cpu,
     * cuda, rocm and onnx, and the opset in which it became standard, or 0.
     */
    unsigned written[TARGET_COUNT];
    int64_t since;

    /* Of an attention: the input that is added to the scores, and the mask of keys. 0 for none. */
    size_t bias_input, key_mask_input;
    size_t past_input; /* Of the keys. */
};

extern const struct op_row op_rows[OP_COUNT];

/* Whether it has any of the traits. */
static inline bool op_has(enum op op, unsigned traits)
{
    return op_rows[op].traits & traits;
}

bool domain_is_default(const char *domain);

/* A NULL domain is the default one. */
enum op op_find(const char *domain, const char *type);
const char *op_type(enum op op);
bool op_is_microsoft(enum op op);

/* Whether its row lets a fusion write it on some target. */
bool op_is_written(enum op op);

/* How many leading inputs must be present, given how many the node lists. */
size_t op_required_inputs(enum op op, size_t listed);
bool op_takes_inputs(enum op op, size_t count);
size_t op_most_outputs(enum op op);
bool op_takes_attribute(enum op op, const char *name);

/* Whether the name is among words with spaces between them. */
bool words_have(const char *words, const char *name);

#endif
