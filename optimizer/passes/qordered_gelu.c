#include "optimizer/passes/catalogue.h"

const struct rule qordered_gelu_rules[] = {{0}};
