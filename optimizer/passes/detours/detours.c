#include "optimizer/passes/detours/detours.h"

#include "optimizer/passes/detours/faults.h"

bool take_detours(struct model *model, const struct options *options)
{
    struct context context = {.model = model, .options = options};
    if (!model->dims)
        model_infer(model);
    /* A sweep does not visit what it adds, and the first may add a Reshape that the second needs.
     */
    context_visit(&context, avoid_type_faults, NULL);
    context_visit(&context, avoid_load_faults, NULL);
    return context.rewrites > 0;
}
