/*
 * Names for the dynamic axes of a changed model. A runtime takes two axes of one name for equal,
 * and gives them one buffer or fuses on that ground, so here a name stands for one dim.
 */
#ifndef OPTIMIZER_SHAPE_AXIS_NAMES_H
#define OPTIMIZER_SHAPE_AXIS_NAMES_H

#include "optimizer/shape/facts.h"

struct axis_name {
    const char *text;
    bool is_given; /* Otherwise it is only reserved, as the file has it somewhere. */
    struct dim dim;
    uint64_t derived_count;
    struct axis_name *sibling; /* The next name that an input has got in place of this one. */
};

/* It lives in the scratch arena. */
struct axis_names {
    struct model *model;
    struct table by_text, by_dim;
};

void axis_names_init(struct axis_names *names, struct model *model);

/* For a text that the file has, or that axis_name_for() gave. */
struct axis_name *axis_name_find(const struct axis_names *names, const char *text);

/*
 * A name that stands for `dim` alone: `wanted` if it is free or does already, else the name that
 * the dim has, else a new one such as `wanted_2`. `wanted` may be NULL.
 */
struct axis_name *axis_name_for(struct axis_names *names, const char *wanted, struct dim dim);

#endif
