#include "optimizer/passes/catalogue.h"

const struct rule nhwc_conv_rules[] = {{0}};
