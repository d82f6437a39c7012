/* Errors that several parts of the program raise alike. */
#ifndef SERVER_BASE_ERRORS_H
#define SERVER_BASE_ERRORS_H

#include "optimizer/base/status.h"

static inline enum status error_no_memory(struct error *err)
{
    error_set(err, STATUS_INTERNAL, "out of memory");
    return STATUS_INTERNAL;
}

#endif
