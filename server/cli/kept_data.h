/* With external_data=keep, a result loads only where the original's data files are. */
#ifndef SERVER_CLI_KEPT_DATA_H
#define SERVER_CLI_KEPT_DATA_H

#include "server/files/data_files.h"

/* Fails unless each file that the model has read lies beside `output` too, with the same bytes. */
MUST_CHECK enum status kept_data_check(const struct data_files *data, const char *output,
                                       struct error *err);

#endif
