#include "optimizer/passes/catalogue.h"

void run_freeze_initializers(struct context *context)
{
    (void)context;
}
