/* The option `plan` as text, such as default,-unpad,int8,precisions:t36f2,calibrated. */
#ifndef SERVER_OPTIONS_PLAN_H
#define SERVER_OPTIONS_PLAN_H

#include "optimizer/api/options.h"
#include "optimizer/base/status.h"

/* Replaces the plan and the passes of `options`, whose target is set. */
MUST_CHECK enum status plan_apply(const char *text, struct options *options, struct error *err);

#endif
