#include "optimizer/passes/catalogue.h"

const struct rule bias_split_gelu_rules[] = {{0}};
