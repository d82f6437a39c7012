/* What the process has counted since it started. Any thread may call these. */
#ifndef SERVER_MONITOR_METRICS_H
#define SERVER_MONITOR_METRICS_H

#include "optimizer/api/report.h"
#include "optimizer/base/status.h"
#include "server/report/verdict.h"

#define BUCKET_COUNT 12
#define ROUTES_MAX 32
#define HTTP_STATUSES_MAX 24

enum {
#define X(name, code) COUNTED_##name,
    STATUS_TABLE(X)
#undef X
        OUTCOME_COUNT
};

enum {
#define X(name, code) COUNTED_##name,
    WHY_TABLE(X)
#undef X
        REASON_COUNT
};

extern const double bucket_bounds_s[BUCKET_COUNT];

struct histogram {
    uint64_t at_most[BUCKET_COUNT];
    uint64_t count;
    double sum_s;
};

struct answer_count {
    unsigned http_status;
    uint64_t count; /* 0 ends the list. */
};

struct route_totals {
    const char *method, *path; /* NULL ends the list. */
    struct answer_count answers[HTTP_STATUSES_MAX];
    struct histogram durations;
};

struct metrics {
    double start_s;
    struct route_totals routes[ROUTES_MAX];
    uint64_t received_bytes, sent_bytes;
    uint64_t connections, slow_connections, evicted_connections, refused_connections;
    uint64_t dropped_log_lines;
    uint64_t jobs_waiting, jobs_running;
    uint64_t outcomes[OUTCOME_COUNT];
    struct histogram job_waits, job_durations;
    uint64_t fusions[PASS_COUNT_MAX];
    uint64_t declines[PASS_COUNT_MAX][REASON_COUNT];
    uint64_t verifications[VERDICT_COUNT];
};

struct request_sample {
    const char *method, *path; /* Constants of a route, so that no client can add a series. */
    unsigned http_status;
    double duration_s;
    uint64_t received_bytes, sent_bytes;
};

void metrics_start(void);
void metrics_connection_opened(void);
void metrics_connection_closed(bool was_slow);
void metrics_connection_limit_met(bool has_made_room);
void metrics_log_line_dropped(void);
void metrics_request_ended(const struct request_sample *sample);

/* Each use of a worker. A job has one for each candidate. */
void metrics_work_queued(void);
void metrics_work_started(void);
void metrics_work_ended(void);

void metrics_result_made(const struct report *report);
void metrics_job_ended(enum status status, double wait_s, double duration_s);

void metrics_verification_ended(enum verdict verdict);

/* A copy of one moment. */
void metrics_read(struct metrics *copy);

#endif
