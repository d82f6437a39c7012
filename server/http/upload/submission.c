#include "server/http/upload/submission.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/hex.h"
#include "server/http/header.h"
#include "server/http/upload/upload.h"
#include "server/job/acceptance.h"
#include "server/job/pipeline.h"
#include "server/runtime/verifier.h"
#include "server/sources/url/url.h"

struct submission {
    struct job job;
    struct upload upload;
    uint64_t checked_parts;
};

static enum status add_option(struct submission *state, const char *name, const char *value,
                              size_t size, struct error *err)
{
    if (state->job.kind == JOB_INSPECT)
        return error_set(err, STATUS_INVALID_OPTION, "/inspect takes no options, but got \"%.64s\"",
                         name);
    return upload_add_option(&state->upload, name, value, size, err);
}

static enum MHD_Result add_query_option(void *context, enum MHD_ValueKind kind, const char *name,
                                        size_t name_size, const char *value, size_t value_size)
{
    (void)kind;
    struct exchange *exchange = context;
    struct submission *state = exchange->state;
    struct error err;
    bool is_stray_ampersand = name_size == 0 && value_size == 0;
    if (is_stray_ampersand || !add_option(state, name, value ? value : "", value_size, &err))
        return MHD_YES;
    problem_from_error(&exchange->problem, &err);
    return MHD_NO;
}

static enum status prepare(struct exchange *exchange, enum job_kind kind, struct error *err)
{
    struct submission *state = malloc(sizeof *state);
    if (!state)
        return error_no_memory(err);
    job_init(&state->job);
    state->job.kind = kind;
    upload_init(&state->upload, &state->job, exchange->resources->config);
    state->job.place = queue_workplace(exchange->resources->queue);
    state->job.client_socket =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
            ->connect_fd;
    exchange->state = state;
    const char *length = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (hex_random(JOB_ID_BYTES, exchange->job_id, err) ||
        (length && upload_expect(&state->upload, strtoull(length, NULL, 10), err)))
        return err->status;
    return upload_begin(&state->upload, exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE),
                        err);
}

/* Asked after the query and after each part, so that no model is sent in vain. */
static enum status check_verifier(const struct exchange *exchange, struct error *err)
{
    struct submission *state = exchange->state;
    state->checked_parts = state->upload.parts;
    struct verifier *verifier = state->job.place.verifier;
    struct watch watch = verifier_watch(verifier, NULL, state->job.client_socket);
    if (option_parser_wants_verify(&state->upload.options))
        return verifier_check(verifier, &watch, err);
    const struct option_parser *given = &state->upload.options;
    const char *option = option_parser_value(given, "max_drift") ? "max_drift" : "samples";
    return option_parser_value(given, option) && verifier_check(verifier, &watch, err)
               ? verifier_reword(option, err)
               : STATUS_OK;
}

void submission_begin(struct exchange *exchange, enum job_kind kind)
{
    struct error err;
    if (prepare(exchange, kind, &err)) {
        problem_from_error(&exchange->problem, &err);
        return;
    }
    MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, add_query_option,
                                exchange);
    if (!exchange->problem.http_status && check_verifier(exchange, &err))
        problem_from_error(&exchange->problem, &err);
}

void submission_receive(struct exchange *exchange, const char *bytes, size_t size)
{
    struct submission *state = exchange->state;
    struct error err;
    if (upload_receive(&state->upload, bytes, size, &err) ||
        (state->upload.parts != state->checked_parts && check_verifier(exchange, &err)))
        problem_from_error(&exchange->problem, &err);
}

/* curl -d @FILE drops line breaks and NULs, which makes a good model look broken. */
static void add_curl_hint(const struct exchange *exchange, struct error *err)
{
    const char *content_type = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE);
    if (err->status != STATUS_INVALID_MODEL ||
        !header_is(content_type, "application/x-www-form-urlencoded"))
        return;
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used,
             "; if it was sent with curl -d, which damages binary files, use -F model=@FILE");
}

struct job *submission_finish(struct exchange *exchange)
{
    struct submission *state = exchange->state;
    struct error err;
    if (upload_finish(&state->upload, &err) == STATUS_OK &&
        check_verifier(exchange, &err) == STATUS_OK)
        return &state->job;
    problem_from_error(&exchange->problem, &err);
    return NULL;
}

static enum status fetch_model(void *context, struct error *err)
{
    struct submission *state = context;
    return state->job.model_url ? url_fetch_now(state->upload.config, &state->job, err) : STATUS_OK;
}

const struct job *submission_run(struct exchange *exchange, bool wants_bytes)
{
    struct submission *state = exchange->state;
    if (!submission_finish(exchange))
        return NULL;
    state->job.ends =
        (struct ends){.fetch = fetch_model, .context = state, .needs_no_spill = !wants_bytes};
    struct error err;
    enum status status = pipeline_run(&state->job, &err);
    if (state->job.kind == JOB_OPTIMIZE)
        queue_record(exchange->resources->queue, exchange->job_id, &state->job,
                     status ? &err : NULL);
    if (status) {
        if (!state->job.model_url)
            add_curl_hint(exchange, &err);
        problem_from_error(&exchange->problem, &err);
        exchange->problem.members = acceptance_evidence(&state->job, status);
        return NULL;
    }
    return &state->job;
}

void submission_end(void *state)
{
    struct submission *submission = state;
    upload_fini(&submission->upload);
    job_fini(&submission->job);
    free(submission);
}
