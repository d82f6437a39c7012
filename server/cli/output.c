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
#include "server/base/system.h"
#include "server/cli/links.h"

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};

/* The signal handler reads this list, so it changes only while signals are blocked. */
static struct output *drafts;
static void (*remove_other_drafts)(void);

static void remove_drafts_and_die(int number)
{
    for (const struct output *output = drafts; output; output = output->next_draft)
        unlink(output->draft_path);
    if (remove_other_drafts)
        remove_other_drafts();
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

sigset_t output_block_signals(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    return before;
}

void output_on_signal(void (*remove_drafts)(void))
{
    remove_other_drafts = remove_drafts;
    catch_fatal_signals();
}

static void create_draft(struct output *output)
{
    sigset_t before = output_block_signals();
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
    sigset_t before = output_block_signals();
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

static enum status open_draft(struct output *output, const char *path, mode_t mode,
                              struct error *err)
{
    errno = *path ? ENAMETOOLONG : ENOENT;
    if (!*path || !path_beside(path, DRAFT_PREFIX "XXXXXX", output->draft_path)) {
        output->draft_path[0] = '\0';
        return file_error(err, "write", path);
    }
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

/* -1 if the path stands for none. */
static int descriptor_of(const char *path)
{
    bool is_stdout = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    return is_stdout ? STDOUT_FILENO : path_descriptor(path);
}

/* One that closes on exec was not inherited: it is a file that we opened ourselves. */
static int duplicate_inherited(int fd)
{
    if (fcntl(fd, F_GETFD) == 0)
        return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    errno = EBADF;
    return -1;
}

enum status output_open(struct output *output, const char *path, struct error *err)
{
    struct stat info;
    int descriptor = descriptor_of(path);
    snprintf(output->path, sizeof output->path, "%s", path);
    if (descriptor >= 0)
        output->fd = duplicate_inherited(descriptor);
    else if (stat(path, &info) != 0)
        return errno == ENAMETOOLONG ? file_error(err, "write", path)
                                     : open_draft(output, path, new_file_mode(), err);
    else if (S_ISREG(info.st_mode))
        return open_draft(output, path, info.st_mode & 0777, err);
    else
        output->fd = open(path, O_WRONLY | O_CLOEXEC);
    return output->fd < 0 ? file_error(err, "write", path) : STATUS_OK;
}

/*
 * ext4 starts writing a file to disk when it is renamed over another, which can double the time of
 * a job. Swapping the two is as atomic and skips that.
 */
static bool move_into_place(const struct output *output)
{
    if (!names_swap(output->draft_path, output->path))
        return rename(output->draft_path, output->path) == 0;
    unlink(output->draft_path);
    return true;
}

/* The input could not be made again, so its successor is on the disk before it goes. */
static enum status finish_writing(struct output *output, bool replaces_input, struct error *err)
{
    int fd = output->fd;
    if (fd < 0)
        return STATUS_OK;
    if (replaces_input && !output_is_stream(output) && fsync(fd) != 0)
        return file_error(err, "write", output->path);
    output->fd = -1;
    /* Network file systems report a failed write only now. */
    return close(fd) != 0 ? file_error(err, "write", output->path) : STATUS_OK;
}

/* How far the exchange of one file has come, so that it can be taken back. */
struct swap {
    const struct output *output;
    char old_path[PATH_MAX + sizeof ".old"];
    bool has_old, has_new;
};

static enum status set_aside(struct swap *swap, struct error *err)
{
    snprintf(swap->old_path, sizeof swap->old_path, "%s.old", swap->output->draft_path);
    swap->has_old = rename(swap->output->path, swap->old_path) == 0;
    return swap->has_old || errno == ENOENT ? STATUS_OK
                                            : file_error(err, "replace", swap->output->path);
}

static enum status put_in_place(struct swap *swap, struct error *err)
{
    swap->has_new = move_into_place(swap->output);
    return swap->has_new ? STATUS_OK : file_error(err, "replace", swap->output->path);
}

static enum status take_back(const struct swap *swaps, size_t count, struct error *err)
{
    for (const struct swap *swap = swaps; swap < swaps + count; swap++) {
        if (swap->has_old && rename(swap->old_path, swap->output->path) != 0)
            return file_error(err, "restore the old files; look for", swap->old_path);
        if (swap->has_new && !swap->has_old)
            unlink(swap->output->path);
    }
    return err->status;
}

/*
 * Files cannot change at once, so each but the last is set aside first. The last is the model. If
 * its data changes too, the old model goes before all else.
 */
static enum status replace_all(struct swap *swaps, size_t count, bool has_data,
                               const struct last_step *last, struct error *err)
{
    enum status status = has_data ? set_aside(&swaps[count - 1], err) : STATUS_OK;
    for (size_t i = 0; !status && i < count; i++) {
        if (i + 1 < count || last)
            status = set_aside(&swaps[i], err);
        if (!status)
            status = put_in_place(&swaps[i], err);
    }
    if (!status && last)
        status = last->run(last->context, err);
    if (status)
        return take_back(swaps, count, err);
    for (size_t i = 0; i < count; i++) {
        if (swaps[i].has_old)
            unlink(swaps[i].old_path);
    }
    return STATUS_OK;
}

enum status output_commit(struct output *model, struct output *data, struct output *report,
                          const struct last_step *last, struct error *err)
{
    struct output *outputs[] = {report, data, model};
    struct swap swaps[COUNT_OF(outputs)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        if (finish_writing(outputs[i], model->replaces_input && outputs[i] != report, err))
            return err->status;
        if (!output_is_stream(outputs[i]))
            swaps[count++] = (struct swap){.output = outputs[i]};
    }
    sigset_t before = output_block_signals();
    enum status status = replace_all(swaps, count, !output_is_stream(data), last, err);
    for (size_t i = 0; !status && i < COUNT_OF(outputs); i++) {
        if (!output_is_stream(outputs[i]))
            forget_draft(outputs[i]);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

void output_fini(struct output *output)
{
    if (output->fd >= 0)
        close(output->fd);
    output->fd = -1;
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
    return descriptor_of(path) == STDOUT_FILENO;
}

static bool leads_to(const char *path, const struct stat *file)
{
    struct stat info;
    return stat(path, &info) == 0 && info.st_dev == file->st_dev && info.st_ino == file->st_ino;
}

bool output_same_file(const char *path, const char *other)
{
    struct stat info;
    if (descriptor_of(path) >= 0 || descriptor_of(other) >= 0)
        return descriptor_of(path) == descriptor_of(other);
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return leads_to(other, &info) && !leads_to("/dev/null", &info);
    return path_same_entry(path, other);
}
