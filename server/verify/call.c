#include "server/verify/call.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "server/base/files.h"

#define ANSWER_SIZE_MAX_BYTES ((off_t)1 << 20)
#define TAIL_SIZE_BYTES 2048

static json_t *read_answer(int fd)
{
    if (lseek(fd, 0, SEEK_END) > ANSWER_SIZE_MAX_BYTES || lseek(fd, 0, SEEK_SET) != 0)
        return NULL;
    json_t *answer = json_loadfd(fd, 0, NULL);
    if (json_is_object(answer))
        return answer;
    json_decref(answer);
    return NULL;
}

static void read_last_line(int fd, char *line, size_t capacity)
{
    char tail[TAIL_SIZE_BYTES + 1];
    off_t end = lseek(fd, 0, SEEK_END);
    ssize_t size =
        pread(fd, tail, TAIL_SIZE_BYTES, end > TAIL_SIZE_BYTES ? end - TAIL_SIZE_BYTES : 0);
    while (size > 0 && tail[size - 1] == '\n')
        size--;
    tail[size > 0 ? size : 0] = '\0';
    const char *newline = strrchr(tail, '\n');
    snprintf(line, capacity, "%.*s", (int)capacity - 1, newline ? newline + 1 : tail);
}

/* Files, not pipes, so that neither side ever waits for the other to read. */
static enum status open_streams(const struct call *call, const char *folder, int *streams,
                                struct error *err)
{
    if (file_open_nameless(folder, &streams[STDIN_FILENO], err) ||
        file_open_nameless(folder, &streams[STDOUT_FILENO], err) ||
        file_open_nameless(folder, &streams[STDERR_FILENO], err))
        return err->status;
    if (json_dumpfd(call->request, streams[STDIN_FILENO], 0) != 0 ||
        lseek(streams[STDIN_FILENO], 0, SEEK_SET) != 0)
        return error_from_errno(err, "write the verifier's request");
    return STATUS_OK;
}

enum status call_run(struct call *call, const struct workspace *workspace,
                     const struct watch *watch, struct error *err)
{
    struct path program = workspace_path(workspace, WORKSPACE_PROGRAM);
    const char *const args[] = {call->python, "-I", "-B", program.text, NULL};
    struct process process = {
        args, workspace->path.text, {-1, -1, -1}, call->timeout_s, call->memory_bytes};
    enum status status = open_streams(call, workspace->path.text, process.streams, err);
    if (!status)
        status = process_run(&process, watch, &call->end, err);
    if (!status)
        read_last_line(process.streams[STDERR_FILENO], call->last_words, sizeof call->last_words);
    if (!status && call->end.kind == ENDING_EXIT && call->end.number == 0)
        call->answer = read_answer(process.streams[STDOUT_FILENO]);
    for (size_t i = 0; i < COUNT_OF(process.streams); i++) {
        if (process.streams[i] >= 0)
            close(process.streams[i]);
    }
    return status;
}
