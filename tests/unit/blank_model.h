/* A model without nodes, and a builder that appends to it. */
#ifndef TESTS_UNIT_BLANK_MODEL_H
#define TESTS_UNIT_BLANK_MODEL_H

#include "optimizer/rewrite/builder.h"
#include "tests/unit/support.h"

static struct arena scratch = {.trap = &trap, .budget = &budget};
static struct model model = {
    .trap = &trap, .arena = &arena, .scratch = &scratch, .ir_version = 8, .opset = 17};
static struct options options;
static struct context context = {.model = &model, .options = &options};
static struct builder builder = {.context = &context};

#define FAIL_IF_RAISED()                                                                           \
    if (setjmp(trap.jump))                                                                         \
    cr_assert_fail("%s", trap.error.message)

static inline void start_model(void)
{
    builder.graph = model.graph = graph_create(&model, NULL);
    model_infer(&model);
}

static inline void free_model(void)
{
    arena_fini(&scratch);
    free_arena();
}

#endif
