/* The private folder of one worker: its program, the models that it runs and the notes it takes. */
#ifndef SERVER_RUNTIME_WORKSPACE_H
#define SERVER_RUNTIME_WORKSPACE_H

#include <limits.h>
#include <signal.h>

#include "optimizer/io/quantization.h"
#include "optimizer/optimizer.h"
#include "server/files/data_files.h"

/* Holds a link to the Python package. */
#define WORKSPACE_PROGRAM "program"

struct path {
    char text[PATH_MAX];
};

struct workspace {
    struct path path;
    int fd;                  /* Holds a lock, which tells a sweep that the folder is in use. */
    sigset_t signals_before; /* The thread's mask, which verifier_close puts back. */
};

/* A model file with its external data beside it. */
struct placed_model {
    struct path path;
    bool has_half;
    enum quantization quantization;
};

MUST_CHECK enum status workspace_init(struct workspace *workspace, const char *parent,
                                      struct error *err);
void workspace_fini(struct workspace *workspace);

/* Removes the workspaces that dead processes have left in the folder. */
void workspace_sweep(const char *parent);

/* A `name` is a relative path without "..". The folders on the way are made as needed. */
struct path workspace_path(const struct workspace *workspace, const char *name);

/* Gives an open file this name too, or else copies it. */
MUST_CHECK enum status workspace_link(const struct workspace *workspace, const char *name, int fd,
                                      struct error *err);

/* A file, or a folder with all that is in it. */
void workspace_remove(const struct workspace *workspace, const char *name);

/* These fail with STATUS_INVALID_MODEL if a location would lead out of the model's folder. */
MUST_CHECK enum status workspace_place_original(const struct workspace *workspace, int model_fd,
                                                struct data_files *data, struct placed_model *model,
                                                struct error *err);

/* It replaces an earlier result. `data_name` is its new data file's, or NULL for the default. */
MUST_CHECK enum status workspace_place_result(const struct workspace *workspace,
                                              const struct result *result, const char *data_name,
                                              struct data_files *data, struct placed_model *model,
                                              struct error *err);

void workspace_remove_result(const struct workspace *workspace);

/* For a file of the user's own, which is run where it lies. */
MUST_CHECK enum status placed_model_at(const char *path, struct placed_model *model,
                                       struct error *err);

#endif
