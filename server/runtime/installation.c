#include "server/runtime/installation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <uv.h>

#include "server/base/files.h"

/* `places` ends in NULL, and is seen from the program's folder. `inside` must exist in the place.
 */
static bool find(const char *const *places, const char *inside, char path[PATH_MAX])
{
    char program[PATH_MAX / 2];
    if (uv_exepath(program, &(size_t){sizeof program}) != 0)
        return false;
    int folder_length = (int)(path_file_name(program) - program);
    for (; *places; places++) {
        snprintf(path, PATH_MAX, "%.*s%s%s", folder_length, program, *places, inside);
        if (access(path, R_OK) == 0) {
            path[strlen(path) - strlen(inside)] = '\0';
            return true;
        }
    }
    return false;
}

bool installation_find_package(char path[PATH_MAX])
{
    /* In a build folder, under a prefix, and in a wheel. */
    static const char *const places[] = {"python/onnxfuse", "../lib/onnxfuse/python/onnxfuse", "..",
                                         NULL};
    return find(places, "/worker/__main__.py", path);
}

void installation_find_python(char path[PATH_MAX])
{
    /* Where onnxfuse-setup-verifier puts one: in a build folder, and under a prefix. */
    static const char *const places[] = {"verifier/bin/python",
                                         "../lib/onnxfuse/verifier/bin/python", NULL};
    const char *host = getenv(HOST_PYTHON);
    if (host || !find(places, "", path))
        snprintf(path, PATH_MAX, "%s", host ? host : "python3");
}

bool installation_is_host(const char *python)
{
    const char *host = getenv(HOST_PYTHON);
    return host && strcmp(host, python) == 0;
}
