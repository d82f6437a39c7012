#include "optimizer/passes/catalogue.h"

const struct rule merge_chains_rules[] = {{0}};
