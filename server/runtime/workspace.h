/* The private folder of one verification. It starts with the verifier's program in it. */
#ifndef SERVER_RUNTIME_WORKSPACE_H
#define SERVER_RUNTIME_WORKSPACE_H

#include <limits.h>

#include "optimizer/base/status.h"

#define WORKSPACE_PROGRAM "program"

struct path {
    char text[PATH_MAX];
};

struct workspace {
    struct path path;
    int fd; /* Holds a lock, which tells a sweep that the folder is in use. */
};

MUST_CHECK enum status workspace_init(struct workspace *workspace, const char *parent,
                                      struct error *err);
void workspace_fini(struct workspace *workspace);

/* Removes the workspaces that dead processes have left in the folder. */
void workspace_sweep(const char *parent);

/* A `name` is a relative path without "..". The folders on the way are made as needed. */
struct path workspace_path(const struct workspace *workspace, const char *name);

/* Opens a new file for reading and writing. */
MUST_CHECK enum status workspace_create(const struct workspace *workspace, const char *name,
                                        int *fd, struct error *err);

/* Gives an open file this name too, or else copies it. */
MUST_CHECK enum status workspace_link(const struct workspace *workspace, const char *name, int fd,
                                      struct error *err);

/* A file, or a folder with all that is in it. */
void workspace_remove(const struct workspace *workspace, const char *name);

#endif
