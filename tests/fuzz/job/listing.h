/* GET /jobs without a connection. */
#ifndef TESTS_FUZZ_JOB_LISTING_H
#define TESTS_FUZZ_JOB_LISTING_H

#include "server/store/record.h"

/* Lists this one job with the object's strings as parameters. Aborts unless the page is JSON. */
void expect_listed(const struct record *record, const char *report, json_t *query);

#endif
