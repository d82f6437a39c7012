/* Stands between our code and the C library's allocators. jansson allocates through our code. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/faults/faults.h"

#define WRAP(type, name, failure, parameters, arguments)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        if (!fault_strikes(FAULT_HEAP, #name))                                                     \
            return __real_##name arguments;                                                        \
        errno = ENOMEM;                                                                            \
        return failure;                                                                            \
    }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(char *, strndup, NULL, (const char *text, size_t length), (text, length))
WRAP(int, vasprintf, -1, (char **text, const char *format, va_list args), (text, format, args))
WRAP(FILE *, open_memstream, NULL, (char **text, size_t *size), (text, size))

int __wrap_asprintf(char **text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = __wrap_vasprintf(text, format, args);
    va_end(args);
    return length;
}
