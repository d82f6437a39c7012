#include "optimizer/passes/catalogue.h"

const struct rule group_norm_rules[] = {{0}};
