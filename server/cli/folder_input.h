/* Opens all that a folder on disk holds, through symbolic links too. */
#ifndef SERVER_CLI_FOLDER_INPUT_H
#define SERVER_CLI_FOLDER_INPUT_H

#include <stdint.h>

#include "server/files/data_files.h"

struct folder_input {
    const char *root;
    uint64_t most_files;
    const char *skipped[2]; /* Paths of our own outputs, or NULL. */
};

bool path_is_folder(const char *path);

MUST_CHECK enum status folder_input_open(const struct folder_input *input, struct data_files *files,
                                         struct error *err);

#endif
