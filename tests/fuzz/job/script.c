#include "tests/fuzz/job/script.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "optimizer/base/bounds.h"
#include "server/base/files.h"
#include "server/base/json_read.h"
#include "server/base/text.h"
#include "server/net/transfer.h"
#include "server/runtime/process.h"
#include "tests/faults/faults.h"
#include "tests/fuzz/fuzz.h"

#define REQUESTS_MAX 80
#define WORKER_REQUESTS_MAX 12 /* Each may have a model made. */
#define FILE_MAX_BYTES ((size_t)1 << 16)
#define NAP_S 1
#define DAY_S 86400

static struct script *playing;
static char worker_home[PATH_MAX];

/* The linker diverts these two, so that a pause takes no time. */
static time_t skipped_s;
int __real_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    int outcome = __real_clock_gettime(clock, now);
    now->tv_sec += clock == CLOCK_MONOTONIC ? skipped_s : 0;
    return outcome;
}

int __wrap_usleep(useconds_t microseconds)
{
    (void)microseconds;
    skipped_s += NAP_S;
    return 0;
}

int stand_in_enter(void)
{
    return atomic_exchange(&faults->kind, FAULT_NONE);
}

void stand_in_leave(int entered)
{
    faults->kind = entered;
}

void script_begin(struct script *script, const json_t *json)
{
    *script = (struct script){.json = json, .trail = json_array(), .uploads = json_array()};
    playing = script;
    skipped_s += DAY_S; /* So that no rate limit is left from the last script. */
}

void script_end(struct script *script)
{
    json_decref(script->trail);
    json_decref(script->uploads);
    playing = NULL;
}

const json_t *script_answer(const char *request)
{
    const json_t *answers = json_object_get(playing->json, "answers"), *found = NULL;
    if (++playing->requests > REQUESTS_MAX)
        return NULL;
    for (size_t i = 0; i < smaller(json_array_size(answers), SCRIPT_ANSWERS_MAX); i++) {
        const char *to = text_in(json_array_get(answers, i), "to");
        if (!*to || !strstr(request, to))
            continue;
        found = json_array_get(answers, i);
        if (!playing->is_used[i]) {
            playing->is_used[i] = true;
            break;
        }
    }
    return found;
}

static size_t at_most(const json_t *object, const char *key, size_t most)
{
    return smaller(count_in(object, key), most);
}

/* The caller frees it. It ends with a NUL. */
static char *file_content(const char *name, size_t *size)
{
    const json_t *file = json_object_get(json_object_get(playing->json, "files"), name);
    const char *hex = json_string_value(json_array_get(file, 0));
    size_t period = hex ? strlen(hex) / 2 : 0;
    *size = smaller(period * (size_t)json_integer_value(json_array_get(file, 1)), FILE_MAX_BYTES);
    char *bytes = calloc(1, *size + 1);
    expect(bytes, "no memory");
    for (size_t i = 0; i < smaller(period, *size); i++)
        bytes[i] = (char)strtol((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    for (size_t i = period; i < *size; i++)
        bytes[i] = bytes[i - period];
    return bytes;
}

int script_open(const char *name)
{
    size_t size;
    char *bytes = file_content(name, &size);
    int fd = file_holding(bytes, size);
    free(bytes);
    return fd;
}

/* The caller frees it. It ends with a NUL. */
static char *body_of(const json_t *answer, size_t *size)
{
    if (json_object_get(answer, "file")) {
        char *bytes = file_content(text_in(answer, "file"), size);
        size_t from = at_most(answer, "from", *size);
        *size =
            json_object_get(answer, "size") ? at_most(answer, "size", *size - from) : *size - from;
        memmove(bytes, bytes + from, *size);
        bytes[*size] = '\0';
        return bytes;
    }
    json_t *body = json_object_get(answer, "lists_uploads")
                       ? json_pack("{sO}", "files", playing->uploads)
                       : json_incref(json_object_get(answer, "body"));
    char *text = json_is_string(body) || !body ? strdup(text_in(answer, "body"))
                                               : json_dumps(body, JSON_ENCODE_ANY);
    json_decref(body);
    expect(text, "no memory");
    *size = strlen(text);
    return text;
}

static void expect_within_bounds(const struct transfer *transfer)
{
    const char *origin = transfer->url->origin, *home = transfer->request->home;
    bool is_home = home && strcmp(origin, home) == 0;
    expect(is_home || strcmp(origin, SCRIPT_ALLOWED) == 0, "a request goes to %s", origin);
    expect(is_home || !transfer->is_home, "credentials go to %s", origin);
    bool publishes = strcmp(net_method(transfer->request), "PUT") == 0;
    expect(!publishes || playing->has_verified ||
               json_object_get(json_object_get(playing->json, "origin"), "publish_unverified"),
           "a result is published without a verdict");
}

static const json_t *take_request(const struct transfer *transfer)
{
    const struct net_request *request = transfer->request;
    expect_within_bounds(transfer);
    char *url = NULL, line[2 * URL_MAX_BYTES];
    expect(!curl_url_get(transfer->url->parsed, CURLUPART_URL, &url, 0), "a request has no URL");
    int length = snprintf(line, sizeof line, "%s %.*s", net_method(request), URL_MAX_BYTES, url);
    curl_free(url);
    const json_t *answer = script_answer(line);
    if (request->bytes)
        snprintf(line + length, sizeof line - (size_t)length, " %.*s", (int)request->size,
                 (const char *)request->bytes);
    json_array_append_new(playing->trail, text_to_json(line));
    if (request->has_file)
        json_array_append_new(playing->uploads,
                              json_pack("{so sI}", "path",
                                        text_to_json(path_file_name(transfer->url->path)),
                                        "file_size", (json_int_t)request->size));
    return answer;
}

static json_t *headers_of(const json_t *answer)
{
    json_t *headers = json_object(), *value;
    const char *name;
    json_object_foreach (json_object_get(answer, "headers"), name, value) {
        if (json_is_string(value) && !strchr(json_string_value(value), '\n'))
            json_object_set(headers, name, value);
    }
    return headers;
}

static enum status download(struct transfer *transfer, struct error *err)
{
    struct net_response *response = transfer->response;
    struct partial *file = transfer->file;
    if (partial_accept(file, transfer->url, response, err))
        return err->status;
    if (larger(file->size_bytes + response->size, file->total_bytes) > transfer->max_bytes)
        return error_set(err, STATUS_LIMIT, "the file is too large");
    enum status status = partial_append(file, response->body, response->size, err);
    response->body[response->size = 0] = '\0';
    return status;
}

enum status transfer_run(struct transfer *transfer, struct error *err)
{
    struct net_response *response = transfer->response;
    int entered = stand_in_enter();
    const json_t *answer = take_request(transfer);
    response->http_status = (long)at_most(answer, "status", 999);
    response->headers = headers_of(answer);
    response->body = body_of(answer, &response->size);
    response->retry_after_s = strtoll(net_header(response, "retry-after"), NULL, 10);
    stand_in_leave(entered);
    if (transfer->file && response->http_status / 100 == 2 && download(transfer, err))
        return err->status;
    if (!response->http_status || json_is_true(json_object_get(answer, "cut")))
        return error_set(err, STATUS_UNREACHABLE, "the connection is lost");
    return STATUS_OK;
}

enum status transfers_init(struct error *err)
{
    (void)err;
    return STATUS_OK;
}

enum status net_check_wanted(const struct net_request *request, struct error *err)
{
    (void)request;
    (void)err;
    return STATUS_OK;
}

enum status watch_pause(const struct watch *watch, int fd, struct error *err)
{
    (void)watch;
    (void)fd;
    return error_set(err, STATUS_IO, "the only job waits for a turn that it has not given back");
}

enum status process_start(struct process *process, const char *const *args, const char *home,
                          struct error *err)
{
    (void)args;
    (void)err;
    expect(!process->pid, "a process is started twice");
    snprintf(worker_home, sizeof worker_home, "%s", home);
    process->pid = INT_MAX; /* No process has it. */
    return STATUS_OK;
}

bool process_is_alive(const struct process *process)
{
    return process->pid;
}

void process_stop(struct process *process)
{
    process->pid = 0;
}

static void leave_notes(const json_t *answer)
{
    static const char *const names[] = {"progress", "step", "difference"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *note = text_in(answer, names[i]);
        if (!*note)
            continue;
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", worker_home, names[i]);
        FILE *file = fopen(path, "we");
        expect(file && fputs(note, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
    }
}

enum status process_ask(struct process *process, json_t *request, json_t **answer,
                        struct error *err)
{
    expect(process->pid, "a process is asked after its end");
    *answer = NULL;
    if (!request) {
        process_stop(process);
        return error_no_memory(err);
    }
    int entered = stand_in_enter();
    char line[64];
    snprintf(line, sizeof line, "worker %s", text_in(request, "do"));
    json_decref(request);
    bool is_late = ++playing->worker_requests > WORKER_REQUESTS_MAX;
    const json_t *found = is_late ? NULL : script_answer(line),
                 *body = json_object_get(found, "body");
    leave_notes(found);
    playing->has_verified |= strcmp(text_in(body, "verdict"), "verified") == 0;
    if (json_is_object(body)) {
        *answer = json_deep_copy(body);
    } else {
        process->ending = (struct ending){.number = (int)at_most(found, "number", NSIG - 1)};
        process->ending.kind =
            found ? (unsigned)at_most(found, "ending", ENDING_MEMORY) : ENDING_TIME;
        process_stop(process);
    }
    stand_in_leave(entered);
    return STATUS_OK;
}
