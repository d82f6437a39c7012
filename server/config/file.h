/* The configuration file, in INI syntax. */
#ifndef SERVER_CONFIG_FILE_H
#define SERVER_CONFIG_FILE_H

#include "server/config/settings.h"

/* Also defines the file's pass presets. An error names the file and the line. */
MUST_CHECK enum status settings_read_file(struct settings *settings, const char *path,
                                          struct error *err);

#endif
