#include "server/runtime/call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/json_parse.h"
#include "server/base/json_print.h"

#define ANSWER_SIZE_MAX_BYTES ((off_t)1 << 20)
#define TAIL_SIZE_BYTES 2048

/* Leaves `answer` NULL unless the file holds a JSON object. */
static enum status read_answer(int fd, json_t **answer, struct error *err)
{
    off_t size = lseek(fd, 0, SEEK_END);
    if (size <= 0 || size > ANSWER_SIZE_MAX_BYTES)
        return STATUS_OK;
    char *text = malloc((size_t)size);
    if (!text)
        return error_no_memory(err);
    json_t *json = NULL;
    enum status status = pread(fd, text, (size_t)size, 0) == size
                             ? json_parse(text, (size_t)size, 0, &json, NULL, err)
                             : error_from_errno(err, "read the verifier's answer");
    free(text);
    if (json_is_object(json))
        *answer = json;
    else
        json_decref(json);
    return status;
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
    char *text = json_text(call->request, 0);
    if (!text)
        return error_no_memory(err);
    enum status status =
        file_write(streams[STDIN_FILENO], "the verifier's request", text, strlen(text), err);
    free(text);
    if (!status && lseek(streams[STDIN_FILENO], 0, SEEK_SET) != 0)
        return error_from_errno(err, "write the verifier's request");
    return status;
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
        status = read_answer(process.streams[STDOUT_FILENO], &call->answer, err);
    for (size_t i = 0; i < COUNT_OF(process.streams); i++) {
        if (process.streams[i] >= 0)
            close(process.streams[i]);
    }
    return status;
}
