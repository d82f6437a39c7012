/*
 * The language in which a rule spells what it looks for.
 *
 *   x                any value; a name that is repeated means the same value
 *   Erf(p)           an operator, with patterns for its leading inputs; Mul in either order
 *   Add(p, q)        two terms in either order, joined by Add, Sub, Sum or Mean
 *   -p               its negative, so Sub(p, q) is Add(p, -q)
 *   Gelu|ms.Gelu(p)  one of several; ms. stands for the com.microsoft domain
 *   n=Erf(p)         also names the result
 *   *Erf(p)          the result, and what it is made of, may have other readers
 *   @Erf(p)          the anchor: declines with the same anchor are one near miss
 *   prod(#k, p, q^2) a product in any order and grouping, through Mul, Div, Neg, Pow, Sqrt and
 *                    Reciprocal; #k gathers its scalar constants into one number
 *   sum(#k, p, q)    likewise a sum, through Add, Sub, Sum and Mean
 *   poly(x)          any polynomial of degree 3 at most in x; a linear one unless x is bound
 *                    further left
 *   multiple(#k, x)  such a polynomial, which is declined unless it is k times x
 *   m=mean(p)        an average of p, by any operator and in any layout; see means.h
 *   clamp(p)         p between constant bounds, through Clip, Max, Min and Relu
 *   either(p, q)     the first that fits; names in the others stay unbound
 *   #outer=1         a constant that is declined unless it is 1: "outer factor is 2, need 1"
 *
 * Identity nodes, and Casts that change nothing, are looked through everywhere. In a sum, Erfc
 * is 1 - Erf. In a product, 1 / (1 + Exp(-p)) is Sigmoid(p). So a guard reads names, and not the
 * operators or inputs of matched nodes. Alternatives, as in Add|Sub, match only as they are
 * written.
 *
 * A right side spells what takes the place of a match, with the names that the pattern has bound.
 *
 *   Erf(r, r)            a new node, whose inputs are names or further nodes
 *   Gelu|ms.Gelu(r)      the first of these that the target has
 *   Elu<alpha = #k>(r)   with a float attribute
 *   Gemm(r, r, ...)      and then the root's inputs beyond those that the pattern spells
 *   vector(x)            x without its leading axes, which the guard has proved to be of length 1
 */
#ifndef OPTIMIZER_REWRITE_PATTERN_H
#define OPTIMIZER_REWRITE_PATTERN_H

#include "optimizer/ir/graph.h"

#define MAX_NAMES 16
#define MAX_NAME_LENGTH 15
#define MAX_CHILDREN 6
#define MAX_ALTERNATIVES 4
#define MAX_ATTRIBUTES 2
#define NO_NAME (-1)

enum pattern_kind {
    PATTERN_VALUE,
    PATTERN_OP,
    PATTERN_PRODUCT,
    PATTERN_SUM,
    PATTERN_POLYNOMIAL,
    PATTERN_MULTIPLE,
    PATTERN_MEAN,
    PATTERN_CLAMP,
    PATTERN_EITHER,
    PATTERN_ADDITION,
    PATTERN_VECTOR,
};

struct pattern_attribute {
    const char *name;
    int scalar; /* Index into the names. */
};

struct pattern {
    enum pattern_kind kind;
    int name;   /* Index into the names, for the matched value. */
    int scalar; /* Likewise for a product's or a sum's constant. */
    bool may_be_shared, is_anchor, is_negated;
    bool has_needed; /* The constant must be `needed`. */
    double needed, exponent;
    enum op ops[MAX_ALTERNATIVES]; /* Padded with OP_UNKNOWN. */
    size_t child_count;
    struct pattern *children[MAX_CHILDREN];

    /* Of a right side. */
    bool takes_rest;
    size_t attribute_count;
    struct pattern_attribute attributes[MAX_ATTRIBUTES];
};

struct names {
    int count;
    bool is_scalar[MAX_NAMES];
    char items[MAX_NAMES][MAX_NAME_LENGTH + 1];
};

/* A text that does not parse is our own fault, and raises STATUS_INTERNAL. */
struct pattern *pattern_parse(struct arena *arena, const char *text, struct names *names);

/* The same for a right side, given the names of its pattern. */
struct pattern *pattern_parse_right(struct arena *arena, const char *text, struct names *names);

int pattern_name_index(const struct names *names, const char *name);

/* Whether the operators that the pattern needs are among those `present`. */
bool pattern_may_occur(const struct pattern *pattern, const bool present[OP_COUNT]);

#endif
