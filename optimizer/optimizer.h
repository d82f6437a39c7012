/* The core's front door: a model file in, a report and the bytes of the result out. */
#ifndef OPTIMIZER_OPTIMIZER_H
#define OPTIMIZER_OPTIMIZER_H

#include "optimizer/api/inspection.h"
#include "optimizer/api/report.h"
#include "optimizer/api/request.h"

struct result;

MUST_CHECK enum status optimize(const struct request *request, struct result **result,
                                struct error *err);

/* Lives until result_destroy. after.size_bytes counts both files of the result. */
const struct report *result_report(const struct result *result);

enum result_file { RESULT_MODEL, RESULT_DATA };

/* 0 for RESULT_DATA if the result has no new data file. */
uint64_t result_size(const struct result *result, enum result_file file);

/* Produces exactly `size` bytes of the file, from `offset` on. */
MUST_CHECK enum status result_read(const struct result *result, enum result_file file,
                                   uint64_t offset, void *buffer, size_t size, struct error *err);

/* Writes the whole file at the descriptor's position. It may be a pipe. */
MUST_CHECK enum status result_write(const struct result *result, enum result_file file, int fd,
                                    struct error *err);

/* Ignores the options. The result serves result_inspection and result_destroy only. */
MUST_CHECK enum status inspect(const struct request *request, struct result **result,
                               struct error *err);

/* Lives until result_destroy. */
const struct inspection *result_inspection(const struct result *result);

void result_destroy(struct result *result);

#endif
