/* Judges a finished job by its `require` option. */
#ifndef SERVER_REPORT_REQUIRE_H
#define SERVER_REPORT_REQUIRE_H

#include "optimizer/api/report.h"
#include "optimizer/base/status.h"

enum shortfall {
    SHORTFALL_NONE, /* Also of a pass that is not required. */
    SHORTFALL_DECLINED,
    SHORTFALL_NO_OPERATOR,
};

/* Where both hold, the declines are the cause. */
enum shortfall require_shortfall(const struct report *report, size_t pass);

/* The message explains the first pass that falls short, and names the others. */
MUST_CHECK enum status require_check(const struct report *report, struct error *err);

#endif
