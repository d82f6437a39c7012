#include "optimizer/passes/catalogue.h"

const struct rule skip_group_norm_rules[] = {{0}};
