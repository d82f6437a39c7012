/* The opsets that a model imports. */
#ifndef OPTIMIZER_IR_IMPORTS_H
#define OPTIMIZER_IR_IMPORTS_H

#include "optimizer/ir/graph.h"

struct import {
    const char *domain; /* Empty for the default one. */
    int64_t version;
    bool is_new;          /* The writer spells it out. Otherwise it is among the kept fields, */
    struct extent extent; /* at this place. */
    struct import *next;
};

/* NULL if the model does not import the domain. */
const struct import *model_import(const struct model *model, const char *domain);
void model_add_import(struct model *model, struct import import);

/* Changes the import of the default domain, and no node. */
void model_set_opset(struct model *model, int64_t version);

/* Leaves one of the model's own fields out of the result. */
void model_drop_field(struct model *model, struct extent field);

#endif
