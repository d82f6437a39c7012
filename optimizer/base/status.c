#include "optimizer/base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *status_code(enum status status)
{
    static const char *const codes[] = {
#define X(name, code) code,
        STATUS_TABLE(X)
#undef X
    };
    return codes[status];
}

enum status error_set(struct error *err, enum status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->status = status;
    return status;
}

enum status error_from_errno(struct error *err, const char *doing)
{
    int cause = errno;
    char buffer[128] = "";
#ifdef __GLIBC__ /* Its strerror_r is not that of POSIX. */
    const char *text = strerror_r(cause, buffer, sizeof buffer);
#else
    const char *text = buffer;
    strerror_r(cause, buffer, sizeof buffer);
#endif
    enum status status = cause == ENOSPC || cause == EDQUOT ? STATUS_NO_SPACE : STATUS_IO;
    return error_set(err, status, "cannot %s: %s", doing, text);
}

enum status error_at(struct error *err, const char *place)
{
    struct error cause = *err;
    return error_set(err, cause.status, "%s: %s", place, cause.message);
}
