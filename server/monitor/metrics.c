#include "server/monitor/metrics.h"

#include <pthread.h>
#include <string.h>

#include "optimizer/base/clock.h"

const double bucket_bounds_s[BUCKET_COUNT] = {0.005, 0.025, 0.1, 0.25, 0.5, 1,
                                              2.5,   5,     10,  30,   120, 600};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct metrics totals;

static void observe(struct histogram *histogram, double time_s)
{
    for (size_t i = 0; i < BUCKET_COUNT; i++)
        histogram->at_most[i] += time_s <= bucket_bounds_s[i];
    histogram->count++;
    histogram->sum_s += time_s;
}

void metrics_start(void)
{
    pthread_mutex_lock(&lock);
    totals.start_s = monotonic_s();
    pthread_mutex_unlock(&lock);
}

void metrics_connection_opened(void)
{
    pthread_mutex_lock(&lock);
    totals.connections++;
    pthread_mutex_unlock(&lock);
}

void metrics_connection_closed(bool was_slow)
{
    pthread_mutex_lock(&lock);
    totals.connections--;
    totals.slow_connections += was_slow;
    pthread_mutex_unlock(&lock);
}

void metrics_connection_limit_met(bool has_made_room)
{
    pthread_mutex_lock(&lock);
    totals.evicted_connections += has_made_room;
    totals.refused_connections += !has_made_room;
    pthread_mutex_unlock(&lock);
}

void metrics_log_line_dropped(void)
{
    pthread_mutex_lock(&lock);
    totals.dropped_log_lines++;
    pthread_mutex_unlock(&lock);
}

static struct route_totals *find_route(const char *method, const char *path)
{
    for (size_t i = 0; i < ROUTES_MAX; i++) {
        struct route_totals *route = &totals.routes[i];
        if (!route->path)
            *route = (struct route_totals){.method = method, .path = path};
        if (strcmp(route->method, method) == 0 && strcmp(route->path, path) == 0)
            return route;
    }
    return NULL;
}

static void count_answer(struct route_totals *route, unsigned http_status)
{
    for (size_t i = 0; i < HTTP_STATUSES_MAX; i++) {
        struct answer_count *answer = &route->answers[i];
        if (answer->count == 0 || answer->http_status == http_status) {
            *answer = (struct answer_count){http_status, answer->count + 1};
            return;
        }
    }
}

void metrics_request_ended(const struct request_sample *sample)
{
    pthread_mutex_lock(&lock);
    totals.received_bytes += sample->received_bytes;
    totals.sent_bytes += sample->sent_bytes;
    struct route_totals *route = find_route(sample->method, sample->path);
    if (route) {
        count_answer(route, sample->http_status);
        observe(&route->durations, sample->duration_s);
    }
    pthread_mutex_unlock(&lock);
}

void metrics_work_queued(void)
{
    pthread_mutex_lock(&lock);
    totals.jobs_waiting++;
    pthread_mutex_unlock(&lock);
}

void metrics_work_started(void)
{
    pthread_mutex_lock(&lock);
    totals.jobs_waiting--;
    totals.jobs_running++;
    pthread_mutex_unlock(&lock);
}

void metrics_work_ended(void)
{
    pthread_mutex_lock(&lock);
    totals.jobs_running--;
    pthread_mutex_unlock(&lock);
}

void metrics_result_made(const struct report *report)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < pass_count(); i++)
        totals.fusions[i] += report->counters[i];
    for (size_t i = 0; i < report->decline_count; i++)
        totals.declines[report->declines[i].pass][report->declines[i].code]++;
    pthread_mutex_unlock(&lock);
}

void metrics_job_ended(enum status status, double wait_s, double duration_s)
{
    pthread_mutex_lock(&lock);
    observe(&totals.job_waits, wait_s);
    totals.outcomes[status]++;
    observe(&totals.job_durations, duration_s);
    pthread_mutex_unlock(&lock);
}

void metrics_verification_ended(enum verdict verdict)
{
    pthread_mutex_lock(&lock);
    totals.verifications[verdict]++;
    pthread_mutex_unlock(&lock);
}

void metrics_read(struct metrics *copy)
{
    pthread_mutex_lock(&lock);
    *copy = totals;
    pthread_mutex_unlock(&lock);
}
