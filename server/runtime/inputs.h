/* The caller's own inputs, as `verify_inputs` or `samples`. */
#ifndef SERVER_RUNTIME_INPUTS_H
#define SERVER_RUNTIME_INPUTS_H

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/base/status.h"

/* Catches the wrong file, or its name in place of its content, before any work is done. */
static inline enum status inputs_check(const char *option, int fd, struct error *err)
{
    char magic[2];
    bool has_magic = pread(fd, magic, sizeof magic, 0) == sizeof magic;
    if (has_magic && !memcmp(magic, "PK", sizeof magic))
        return STATUS_OK;
    /* An MLflow input example, which the plan of that version's search needs again. */
    if (has_magic && strcmp(option, "samples") == 0 && (*magic == '{' || *magic == '['))
        return STATUS_OK;
    return error_set(err, STATUS_INVALID_OPTION,
                     "\"%s\" must be an .npz file, as numpy.savez writes it", option);
}

#endif
