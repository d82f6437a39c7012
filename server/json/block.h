/* The repeated block of a job, for drawing. */
#ifndef SERVER_JSON_BLOCK_H
#define SERVER_JSON_BLOCK_H

#include <jansson.h>

#include "optimizer/report.h"

json_t *block_to_json(const struct repeated_block *block);

#endif
