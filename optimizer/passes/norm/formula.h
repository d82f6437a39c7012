/*
 * c / sqrt(variance + epsilon) * gamma + beta, as the passes for norms look for it. In an RMS norm
 * c is x, and in the others it is x - mean(x).
 */
#ifndef OPTIMIZER_PASSES_NORM_FORMULA_H
#define OPTIMIZER_PASSES_NORM_FORMULA_H

#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

/* A norm without gamma gets one of ones, up to this length. */
#define MAX_ONES (1 << 16)

#define CENTRED(name) "Sub(x, " name "=mean(x))"
#define MEAN_SQUARE(c) "@variance=mean(prod(#square, " c "^2))"
#define MOMENTS MEAN_SQUARE("x") ", -prod(mean2=mean(x)^2)"

/* Rounding can make a difference of moments negative, so it may be clamped. */
#define INVERSE_DEVIATION                                                                          \
    "spread=either(sum(#epsilon, " MEAN_SQUARE(                                                    \
        CENTRED("mean2")) "), sum(#epsilon, " MOMENTS "), "                                        \
                          "sum(#epsilon, clamp(sum(" MOMENTS "))))^-0.5"
#define STANDARDIZED "#factor, " CENTRED("mean") ", " INVERSE_DEVIATION

/* As TensorFlow writes it: x * scale + (beta - mean * scale). */
#define DISTRIBUTED                                                                                \
    "Add(Mul(x, scale=either(prod(#factor, " INVERSE_DEVIATION ", gamma), "                        \
    "prod(#factor, " INVERSE_DEVIATION "))), "                                                     \
    "either(Sub(beta, Mul(mean=mean(x), scale)), -prod(mean=mean(x), scale)))"

/* From the most to the least complete form. The arguments are the further fields of each rule. */
// clang-format off
#define CENTRED_RULES(...)                                                                         \
    {"Add(prod(" STANDARDIZED ", gamma), beta)", .through_casts = true, __VA_ARGS__},              \
    {DISTRIBUTED, .through_casts = true, __VA_ARGS__},                                             \
    {"prod(" STANDARDIZED ", gamma)", .through_casts = true, __VA_ARGS__},                         \
    {"prod(" STANDARDIZED ")", .through_casts = true, __VA_ARGS__}
// clang-format on

/* The type to compute in: one that holds the input, the parameters and the result. */
enum dtype norm_type(const struct match *m);

/* A bit for each axis that is known to have length 1. */
unsigned unit_axes(const struct value *x);

/* The axes of x that the variance covers and keeps, or none. */
unsigned norm_axes(const struct match *m);

/* Whether x's last `count` dims are constant, and few enough for a gamma of ones. */
bool norm_dims(const struct value *x, int count, int64_t *dims);

/* Declines unless the means agree, and the constants and Casts are those of a norm. */
bool check_formula(const struct match *m, struct reason *why);
bool check_norm_numbers(const struct match *m, struct reason *why);

/* Whether gamma and beta, where they exist, hold one number for each index of that axis of x. */
bool parameters_lie_along(const struct match *m, int axis);

/* Such a parameter as a vector of the norm's type, or `absent` repeated. The axis is constant. */
struct value *build_parameter_along(struct builder *b, const struct match *m, const char *name,
                                    int axis, double absent);

#endif
