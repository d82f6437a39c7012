#include "optimizer/passes/catalogue.h"

const struct rule gemm_rules[] = {{0}};
