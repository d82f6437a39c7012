#include "optimizer/passes/catalogue.h"

void run_qordered_attention(struct context *context)
{
    (void)context;
}
