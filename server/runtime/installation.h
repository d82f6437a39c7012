/* Where the Python package and an interpreter lie, for each way of installing the program. */
#ifndef SERVER_RUNTIME_INSTALLATION_H
#define SERVER_RUNTIME_INSTALLATION_H

#include <limits.h>
#include <stdbool.h>

/* The package sets these when it starts the program: its interpreter, and that one's sys.path. */
#define HOST_PYTHON "ONNXFUSE_HOST_PYTHON"
#define HOST_PATH "ONNXFUSE_HOST_PATH"

/* The folder of the package `onnxfuse` that came with this program. */
bool installation_find_package(char path[PATH_MAX]);

/* The interpreter to use if none is chosen. */
void installation_find_python(char path[PATH_MAX]);

/* Whether this is the interpreter that started the program. */
bool installation_is_host(const char *python);

#endif
