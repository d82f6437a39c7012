/* The repeated block of a job, for drawing. */
#ifndef SERVER_REPORT_BLOCK_H
#define SERVER_REPORT_BLOCK_H

#include <jansson.h>

#include "optimizer/api/report.h"

json_t *block_to_json(const struct repeated_block *block);

#endif
