#include "optimizer/passes/catalogue.h"

void run_inline_functions(struct context *context)
{
    (void)context;
}
