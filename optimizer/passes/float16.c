#include "optimizer/passes/catalogue.h"

void run_float16(struct context *context)
{
    (void)context;
}
