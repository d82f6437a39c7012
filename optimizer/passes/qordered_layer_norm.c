#include "optimizer/passes/catalogue.h"

const struct rule qordered_layer_norm_rules[] = {{0}};
