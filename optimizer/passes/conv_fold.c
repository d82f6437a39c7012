#include "optimizer/passes/catalogue.h"

const struct rule conv_fold_rules[] = {{0}};
