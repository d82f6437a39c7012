#include "tests/fuzz/job/listing.h"

#include <stdlib.h>
#include <string.h>

#include "server/http/route.h"
#include "server/store/store.h"
#include "tests/faults/faults.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/job/script.h"

static struct listed_job listed;
static json_t *parameters;

static enum status list(struct store *store, const struct store_filter *filter, listed_fn visit,
                        void *context, struct error *err)
{
    (void)store;
    (void)err;
    expect(filter->limit > 1 && filter->limit <= 1001, "a page has no bound");
    for (int64_t i = 0; i < 3 && i < filter->limit; i++)
        visit(context, &listed);
    return STATUS_OK;
}

/* The linker diverts these three. */
struct store *__wrap_queue_store(struct queue *queue)
{
    (void)queue;
    static const struct store_ops ops = {.list = list};
    static struct store store = {.ops = &ops};
    return &store;
}

int __wrap_MHD_get_connection_values_n(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                                       MHD_KeyValueIteratorN take, void *context)
{
    (void)connection;
    const char *name;
    json_t *value;
    json_object_foreach (parameters, name, value) {
        if (take(context, kind, name, strlen(name), json_string_value(value),
                 json_string_length(value)) == MHD_NO)
            break;
    }
    return 0;
}

struct MHD_Response *__wrap_MHD_create_response_from_buffer(size_t size, void *text,
                                                            enum MHD_ResponseMemoryMode mode)
{
    (void)mode;
    int entered = stand_in_enter();
    json_t *page = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    expect(page, "the list of jobs is no JSON: %.*s", (int)size, (char *)text);
    json_decref(page);
    stand_in_leave(entered);
    return NULL;
}

void expect_listed(const struct record *record, const char *report, json_t *query)
{
    char head[129];
    snprintf(head, sizeof head, "%s", report ? report : "");
    listed = (struct listed_job){*record, "{}", "null", head};
    parameters = query;
    struct exchange exchange = {.resources = &(struct resources){0}};
    const struct route *const *route = job_routes;
    while (strcmp((*route)->method, "GET") != 0 || strcmp((*route)->path, "/jobs") != 0)
        route++;
    (*route)->respond(&exchange);
    expect(exchange.problem.http_status < 500 || faults->injected, "%s", exchange.problem.detail);
    listed = (struct listed_job){0};
}
