#include "server/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};

/* The signal handler reads this list, so it changes only while signals are blocked. */
static struct output *drafts;

static void remove_drafts_and_die(int number)
{
    for (const struct output *output = drafts; output; output = output->next_draft)
        unlink(output->draft_path);
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_fatal_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        /* What nohup has us ignore stays ignored. */
        if (signal(fatal_signals[i], remove_drafts_and_die) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
    }
}

static sigset_t block_signals(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    return before;
}

static void create_draft(struct output *output)
{
    sigset_t before = block_signals();
    catch_fatal_signals();
    output->fd = mkostemp(output->draft_path, O_CLOEXEC);
    if (output->fd >= 0) {
        output->next_draft = drafts;
        drafts = output;
    } else {
        output->draft_path[0] = '\0';
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void forget_draft(struct output *output)
{
    sigset_t before = block_signals();
    struct output **link = &drafts;
    while (*link != output)
        link = &(*link)->next_draft;
    *link = output->next_draft;
    output->draft_path[0] = '\0';
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static mode_t new_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* Like realpath, but the file itself need not exist yet. */
static bool resolve(const char *path, char resolved[PATH_MAX])
{
    if (realpath(path, resolved))
        return true;
    if (errno != ENOENT || !*path)
        return false;
    const char *name = path_file_name(path);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    if (!realpath(folder, resolved))
        return false;
    size_t used = strlen(resolved);
    errno = ENAMETOOLONG;
    return (size_t)snprintf(resolved + used, PATH_MAX - used, "/%s", name) < PATH_MAX - used;
}

static enum status open_draft(struct output *output, const char *path, mode_t mode,
                              struct error *err)
{
    if (!resolve(path, output->path))
        return file_error(err, "write", path);
    int folder_length = (int)(path_file_name(output->path) - output->path);
    snprintf(output->draft_path, sizeof output->draft_path, "%.*s.onnxfuse-XXXXXX", folder_length,
             output->path);
    create_draft(output);
    if (output->fd < 0)
        return file_error(err, "write", path);
    /* Allowed to fail: some file systems have no modes. */
    fchmod(output->fd, mode);
    return STATUS_OK;
}

void output_init(struct output *output)
{
    *output = (struct output){.fd = -1};
}

enum status output_open(struct output *output, const char *path, struct error *err)
{
    struct stat info;
    if (output_is_stdout(path))
        output->fd = dup(STDOUT_FILENO);
    else if (stat(path, &info) != 0)
        return open_draft(output, path, new_file_mode(), err);
    else if (S_ISREG(info.st_mode))
        return open_draft(output, path, info.st_mode & 0777, err);
    else
        output->fd = open(path, O_WRONLY | O_CLOEXEC);
    snprintf(output->path, sizeof output->path, "%s", path);
    return output->fd < 0 ? file_error(err, "write", path) : STATUS_OK;
}

/*
 * ext4 starts writing a file to disk when it is renamed over another, which can double the time of
 * a job. Swapping the two is as atomic and skips that.
 */
static bool move_into_place(const struct output *output)
{
    if (renameat2(AT_FDCWD, output->draft_path, AT_FDCWD, output->path, RENAME_EXCHANGE) == 0)
        return unlink(output->draft_path) == 0;
    return rename(output->draft_path, output->path) == 0;
}

/* The input could not be made again, so its successor is on the disk before it goes. */
static enum status finish_writing(struct output *output, bool replaces_input, struct error *err)
{
    int fd = output->fd;
    if (replaces_input && !output_is_stream(output) && fsync(fd) != 0)
        return file_error(err, "write", output->path);
    output->fd = -1;
    /* Network file systems report a failed write only now. */
    return close(fd) != 0 ? file_error(err, "write", output->path) : STATUS_OK;
}

enum status output_commit(struct output *output, struct error *err)
{
    if (finish_writing(output, output->replaces_input, err))
        return err->status;
    if (output_is_stream(output))
        return STATUS_OK;
    if (!move_into_place(output))
        return file_error(err, "replace", output->path);
    forget_draft(output);
    return STATUS_OK;
}

struct move {
    const char *from, *to;
    bool is_optional; /* There may be nothing to move. */
    bool is_done;
};

static enum status move_all_or_none(struct move *moves, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        moves[i].is_done = rename(moves[i].from, moves[i].to) == 0;
        if (moves[i].is_done || (moves[i].is_optional && errno == ENOENT))
            continue;
        file_error(err, "replace", moves[i].is_optional ? moves[i].from : moves[i].to);
        while (i--) {
            if (moves[i].is_done && rename(moves[i].to, moves[i].from) != 0)
                return file_error(err, "restore the old files; look for", moves[i].to);
        }
        return err->status;
    }
    return STATUS_OK;
}

/* Two files cannot change at once, so the old model goes first and the new one comes last. */
static enum status replace_pair(const struct output *model, const struct output *data,
                                struct error *err)
{
    char old_model[PATH_MAX + sizeof ".old"];
    char old_data[PATH_MAX + sizeof ".old"];
    snprintf(old_model, sizeof old_model, "%s.old", model->draft_path);
    snprintf(old_data, sizeof old_data, "%s.old", data->draft_path);
    struct move moves[] = {
        {.from = model->path, .to = old_model, .is_optional = true},
        {.from = data->path, .to = old_data, .is_optional = true},
        {.from = data->draft_path, .to = data->path},
        {.from = model->draft_path, .to = model->path},
    };
    if (move_all_or_none(moves, COUNT_OF(moves), err))
        return err->status;
    unlink(old_model);
    unlink(old_data);
    return STATUS_OK;
}

enum status output_commit_pair(struct output *model, struct output *data, struct error *err)
{
    if (finish_writing(data, model->replaces_input, err) ||
        finish_writing(model, model->replaces_input, err))
        return err->status;
    sigset_t before = block_signals();
    enum status status = replace_pair(model, data, err);
    if (!status) {
        forget_draft(data);
        forget_draft(model);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

void output_fini(struct output *output)
{
    if (output->fd >= 0)
        close(output->fd);
    if (output->draft_path[0]) {
        unlink(output->draft_path);
        forget_draft(output);
    }
}

bool output_is_stream(const struct output *output)
{
    return !output->draft_path[0];
}

bool output_is_stdout(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

bool output_same_file(const char *path, const char *other)
{
    char resolved[PATH_MAX];
    char other_resolved[PATH_MAX];
    if (output_is_stdout(path) || output_is_stdout(other))
        return output_is_stdout(path) && output_is_stdout(other);
    return resolve(path, resolved) && resolve(other, other_resolved) &&
           strcmp(resolved, other_resolved) == 0 && strcmp(resolved, "/dev/null") != 0;
}
