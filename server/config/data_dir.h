/* The folder in which the service keeps its state. */
#ifndef SERVER_CONFIG_DATA_DIR_H
#define SERVER_CONFIG_DATA_DIR_H

#include "optimizer/base/status.h"

/* Creates what is missing of the folder and its parents, for this user alone. */
MUST_CHECK enum status data_dir_create(const char *folder, struct error *err);

#endif
