/* The state of the service at one moment, and the two forms in which it is shown. */
#ifndef SERVER_MONITOR_SNAPSHOT_H
#define SERVER_MONITOR_SNAPSHOT_H

#include <stdio.h>

#include <jansson.h>

#include "server/config/config.h"
#include "server/monitor/metrics.h"

struct queue_totals {
    uint64_t queued, running, succeeded, failed, cancelled, stored_bytes;
    bool is_refusing; /* No job could be stored now. */
};

struct snapshot {
    const struct config *config;
    struct metrics metrics;
    double uptime_s;
    bool is_draining;
    bool has_store; /* If not, `stored` is unknown. */
    struct queue_totals stored;
};

void snapshot_print_prometheus(const struct snapshot *snapshot, FILE *out);

/* A new reference, or NULL when out of memory. */
json_t *snapshot_to_json(const struct snapshot *snapshot);

#endif
