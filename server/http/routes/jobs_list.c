/* GET /jobs: a page of jobs, newest first. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/http/routes/jobs.h"
#include "server/report/summary.h"
#include "server/sources/list.h"
#include "server/store/record_json.h"

#define LIMIT_DEFAULT 50
#define LIMIT_MAX 500
#define SEARCHED_MAX 1000 /* No index serves a search, so a page looks at no more jobs. */
#define DIGITS_MAX 18
#define REAL_DIGITS 10 /* As in every other answer. */

struct listing {
    struct store_filter filter;
    const char *search; /* NULL for any job. */
    struct error err;
    FILE *page;
    bool is_broken; /* Memory has run out. */
    bool has_next;
    int64_t room, shown; /* In jobs, as is the next. */
    int64_t seen;
    int64_t last_sequence;
};

static bool parse_count(const char *text, int64_t *count)
{
    size_t length = strspn(text, "0123456789");
    *count = strtoll(text, NULL, 10);
    return length > 0 && length <= DIGITS_MAX && !text[length];
}

static bool is_job_source(const char *name)
{
    const struct source *source = source_named(name);
    return strcmp(name, SOURCE_JOBS) == 0 || strcmp(name, SOURCE_OPTIMIZE) == 0 ||
           (source && source->hook);
}

static enum status refuse(const char *name, const char *fault, struct error *err)
{
    return error_set(err, STATUS_INVALID_REQUEST, "parameter \"%.64s\" %s", name, fault);
}

static enum status set_filter(struct store_filter *filter, const char *name, const char *value,
                              struct error *err)
{
    if (strcmp(name, "state") == 0) {
        filter->state = state_from_name(value);
        return filter->state < STATE_COUNT
                   ? STATUS_OK
                   : refuse(name, "must be queued, running, succeeded, failed or cancelled", err);
    }
    if (strcmp(name, "source") == 0) {
        filter->source = value;
        return is_job_source(value) ? STATUS_OK
                                    : error_set(err, STATUS_INVALID_REQUEST,
                                                "parameter \"source\" must be jobs, optimize, %s",
                                                sources_spell_hooks().text);
    }
    if (strcmp(name, "limit") == 0)
        return parse_count(value, &filter->limit) && filter->limit > 0 && filter->limit <= LIMIT_MAX
                   ? STATUS_OK
                   : refuse(name, "must be a number from 1 to 500", err);
    if (strcmp(name, "cursor") == 0)
        return parse_count(value, &filter->before)
                   ? STATUS_OK
                   : refuse(name, "must be the \"next\" of a page", err);
    return refuse(name, "is unknown; choose from state, source, search, limit, cursor", err);
}

static enum MHD_Result read_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      size_t name_size, const char *value, size_t value_size)
{
    (void)kind;
    struct listing *listing = context;
    if (name_size == 0 && value_size == 0)
        return MHD_YES;
    if (!value || strlen(value) != value_size)
        value = "";
    if (strcmp(name, "search") == 0) {
        listing->search = value;
        if (!*value || value_size >= RECORD_NAME_BYTES)
            refuse(name, "must have 1 to 255 bytes", &listing->err);
        return listing->err.status ? MHD_NO : MHD_YES;
    }
    return set_filter(&listing->filter, name, value, &listing->err) ? MHD_NO : MHD_YES;
}

/* It keeps the failure, as jansson overlooks one in a key. */
static int print_piece(const char *text, size_t size, void *context)
{
    struct listing *listing = context;
    listing->is_broken |= fwrite(text, 1, size, listing->page) != size;
    return listing->is_broken ? -1 : 0;
}

static bool matches(const struct record *record, const char *search)
{
    return !search || strcasestr(record->name, search) ||
           strncmp(record->id, search, strlen(search)) == 0;
}

/* Each job is printed as it comes, on a line of its own. */
static void add_job(void *context, const struct listed_job *listed)
{
    struct listing *listing = context;
    listing->has_next = ++listing->seen == listing->filter.limit || listing->shown == listing->room;
    if (listing->has_next)
        return;
    listing->last_sequence = listed->record.sequence;
    if (!matches(&listed->record, listing->search))
        return;
    int summary_bytes = (int)summary_length(listed->report_head);
    json_t *job = record_to_json(&listed->record);
    size_t flags = JSON_EMBED | JSON_COMPACT | JSON_REAL_PRECISION(REAL_DIGITS);
    if (json_object_del(job, "options") || json_object_del(job, "counters") ||
        fputs(listing->shown++ ? ",\n{" : "\n{", listing->page) < 0 ||
        json_dump_callback(job, print_piece, listing, flags) != 0 ||
        fprintf(listing->page, ",\"options\":%s,\"counters\":%s%s%.*s}", listed->options,
                listed->counters, summary_bytes ? "," : "", summary_bytes,
                summary_bytes ? listed->report_head + 1 : "") < 0)
        listing->is_broken = true;
    json_decref(job);
}

static enum status print_page(struct store *store, struct listing *listing, struct error *err)
{
    listing->room = listing->filter.limit;
    /* The job past the page only shows that there is a next one. */
    listing->filter.limit = (listing->search ? SEARCHED_MAX : listing->room) + 1;
    listing->is_broken = fputs("{\"jobs\": [", listing->page) < 0;
    if (store->ops->list(store, &listing->filter, add_job, listing, err))
        return err->status;
    char next[32] = "null";
    if (listing->has_next)
        snprintf(next, sizeof next, "\"%lld\"", (long long)listing->last_sequence);
    listing->is_broken |= fprintf(listing->page, "\n], \"next\": %s}\n", next) < 0;
    return listing->is_broken ? error_no_memory(err) : STATUS_OK;
}

static struct MHD_Response *respond(struct exchange *exchange)
{
    struct listing listing = {
        .filter = {.state = STATE_COUNT, .before = INT64_MAX, .limit = LIMIT_DEFAULT}};
    MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, read_parameter,
                                &listing);
    if (listing.err.status)
        return jobs_fail(exchange, &listing.err);

    char *text = NULL;
    size_t size;
    listing.page = open_memstream(&text, &size);
    if (!listing.page)
        return NULL;
    enum status status =
        print_page(queue_store(exchange->resources->queue), &listing, &listing.err);
    struct MHD_Response *response =
        fclose(listing.page) || status || !text
            ? NULL
            : MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY);
    free(text);
    return status ? jobs_fail(exchange, &listing.err)
                  : response_with_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, MEDIA_JSON);
}

const struct route route_job_list = {.method = "GET", .path = "/jobs", .respond = respond};
