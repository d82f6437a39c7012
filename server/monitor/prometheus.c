/* Prometheus's text form. Every label is a constant of the program, so none needs escaping. */
#include <inttypes.h>

#include "server/monitor/snapshot.h"

/* A metric whose samples are being printed. */
struct family {
    FILE *out;
    const char *name;
};

static struct family start_family(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP onnxfuse_%s %s\n# TYPE onnxfuse_%s %s\n", name, help, name, type);
    return (struct family){out, name};
}

static void print_plain(struct family family, uint64_t value)
{
    fprintf(family.out, "onnxfuse_%s %" PRIu64 "\n", family.name, value);
}

static void print_labelled(struct family family, const char *label, const char *text,
                           uint64_t value)
{
    fprintf(family.out, "onnxfuse_%s{%s=\"%s\"} %" PRIu64 "\n", family.name, label, text, value);
}

static void print_gauge(FILE *out, const char *name, const char *help, uint64_t value)
{
    print_plain(start_family(out, name, "gauge", help), value);
}

static void print_counter(FILE *out, const char *name, const char *help, uint64_t value)
{
    print_plain(start_family(out, name, "counter", help), value);
}

static void print_histogram(struct family family, const char *labels,
                            const struct histogram *histogram)
{
    const char *comma = labels[0] ? "," : "";
    const char *open = labels[0] ? "{" : "";
    const char *close = labels[0] ? "}" : "";
    for (size_t i = 0; i < BUCKET_COUNT; i++)
        fprintf(family.out, "onnxfuse_%s_bucket{%s%sle=\"%g\"} %" PRIu64 "\n", family.name, labels,
                comma, bucket_bounds_s[i], histogram->at_most[i]);
    fprintf(family.out, "onnxfuse_%s_bucket{%s%sle=\"+Inf\"} %" PRIu64 "\n", family.name, labels,
            comma, histogram->count);
    fprintf(family.out, "onnxfuse_%s_sum%s%s%s %.6f\n", family.name, open, labels, close,
            histogram->sum_s);
    fprintf(family.out, "onnxfuse_%s_count%s%s%s %" PRIu64 "\n", family.name, open, labels, close,
            histogram->count);
}

static void print_requests(FILE *out, const struct route_totals *routes)
{
    struct family family = start_family(out, "http_requests_total", "counter",
                                        "Requests that have ended. 499 means without an answer.");
    for (size_t i = 0; i < ROUTES_MAX && routes[i].path; i++) {
        const struct answer_count *answers = routes[i].answers;
        for (size_t j = 0; j < HTTP_STATUSES_MAX && answers[j].count; j++)
            fprintf(out, "onnxfuse_%s{method=\"%s\",route=\"%s\",status=\"%u\"} %" PRIu64 "\n",
                    family.name, routes[i].method, routes[i].path, answers[j].http_status,
                    answers[j].count);
    }
    family = start_family(out, "http_request_duration_seconds", "histogram",
                          "Time from a request's headers to the last byte of its answer.");
    for (size_t i = 0; i < ROUTES_MAX && routes[i].path; i++) {
        char labels[128];
        snprintf(labels, sizeof labels, "method=\"%s\",route=\"%s\"", routes[i].method,
                 routes[i].path);
        print_histogram(family, labels, &routes[i].durations);
    }
}

static void print_traffic(FILE *out, const struct metrics *metrics)
{
    print_counter(out, "http_received_bytes_total", "Bytes of request bodies.",
                  metrics->received_bytes);
    print_counter(out, "http_sent_bytes_total", "Bytes of answers, with their headers.",
                  metrics->sent_bytes);
    print_gauge(out, "http_connections", "Open connections.", metrics->connections);
    print_counter(out, "http_slow_connections_total",
                  "Connections closed for slow headers or a slow download.",
                  metrics->slow_connections);
    print_counter(out, "http_evicted_connections_total",
                  "Idle connections closed to make room for a new one.",
                  metrics->evicted_connections);
    print_counter(out, "http_refused_connections_total",
                  "New connections closed because all others were in use.",
                  metrics->refused_connections);
}

static void print_jobs(FILE *out, const struct metrics *metrics)
{
    print_gauge(out, "jobs_waiting", "Jobs that were handed to the workers and have not started.",
                metrics->jobs_waiting);
    print_gauge(out, "jobs_running", "Jobs that a worker is running.", metrics->jobs_running);
    struct family family =
        start_family(out, "jobs_total", "counter", "Jobs that the workers have ended.");
    for (int i = 0; i < OUTCOME_COUNT; i++)
        print_labelled(family, "outcome", status_code((enum status)i), metrics->outcomes[i]);
    family = start_family(out, "job_wait_seconds", "histogram", "Time spent waiting for a worker.");
    print_histogram(family, "", &metrics->job_waits);
    family = start_family(out, "job_duration_seconds", "histogram", "Time spent in a worker.");
    print_histogram(family, "", &metrics->job_durations);
    family = start_family(out, "verifications_total", "counter", "Results that got a verdict.");
    for (enum verdict each = 0; each < VERDICT_COUNT; each++)
        print_labelled(family, "verdict", verdict_name(each), metrics->verifications[each]);
}

static void print_passes(FILE *out, const struct metrics *metrics)
{
    struct family family = start_family(out, "fusions_total", "counter", "Rewrites by each pass.");
    for (size_t i = 0; i < pass_count(); i++)
        print_labelled(family, "pass", pass_at(i)->name, metrics->fusions[i]);
    /* Zeros too, since increase() misses the first step of a series that has just appeared. */
    family = start_family(out, "declines_total", "counter", "Near misses that stayed unfused.");
    for (size_t i = 0; i < pass_count(); i++) {
        for (int why = 0; why < REASON_COUNT; why++)
            fprintf(out, "onnxfuse_%s{pass=\"%s\",code=\"%s\"} %" PRIu64 "\n", family.name,
                    pass_at(i)->name, why_code((enum why)why), metrics->declines[i][why]);
    }
}

static void print_store(FILE *out, const struct queue_totals *stored)
{
    struct family family = start_family(out, "stored_jobs", "gauge", "Jobs in the store.");
    print_labelled(family, "state", "queued", stored->queued);
    print_labelled(family, "state", "running", stored->running);
    print_labelled(family, "state", "succeeded", stored->succeeded);
    print_labelled(family, "state", "failed", stored->failed);
    print_labelled(family, "state", "cancelled", stored->cancelled);
    print_gauge(out, "stored_bytes", "Size of the stored jobs' files.", stored->stored_bytes);
}

static void print_service(FILE *out, const struct snapshot *snapshot)
{
    const struct config *config = snapshot->config;
    print_labelled(start_family(out, "build_info", "gauge", "Always 1."), "version",
                   ONNXFUSE_VERSION, 1);
    print_gauge(out, "uptime_seconds", "Time since the start.", (uint64_t)snapshot->uptime_s);
    print_gauge(out, "draining", "1 once the service is stopping.", snapshot->is_draining);
    print_gauge(out, "store_up", "1 if a job could be stored.",
                snapshot->has_store && !snapshot->stored.is_refusing);
    print_counter(out, "log_dropped_lines_total", "Lines that standard error did not take.",
                  snapshot->metrics.dropped_log_lines);
    print_gauge(out, "workers", "Jobs that can run at once.", config->workers);
    print_gauge(out, "max_connections", "The limit on connections.", config->max_connections);
    print_gauge(out, "max_queued_jobs", "The limit on stored jobs that have not started.",
                config->max_queued_jobs);
}

void snapshot_print_prometheus(const struct snapshot *snapshot, FILE *out)
{
    print_service(out, snapshot);
    print_requests(out, snapshot->metrics.routes);
    print_traffic(out, &snapshot->metrics);
    print_jobs(out, &snapshot->metrics);
    print_passes(out, &snapshot->metrics);
    if (snapshot->has_store)
        print_store(out, &snapshot->stored);
}
