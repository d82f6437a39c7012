#include "server/config/config.h"

#define GIB ((uint64_t)1 << 30)

void config_init(struct config *config)
{
    *config = (struct config){
        .listen = "127.0.0.1:8080",
        .workers = 1,
        .max_upload_bytes = 64 * GIB,
        .max_parts = 4096,
        .max_nodes = 1000000,
        .max_nesting = 32,
        .job_memory_bytes = GIB,
        .job_timeout_s = 600,
        .max_connections = 256,
        .idle_timeout_s = 60,
        .min_bytes_per_s = 1024,
        .max_waiting_jobs = 32,
        .max_queued_jobs = 1000,
        .retention_s = 7 * 24 * 3600,
        .retention_bytes = 100 * GIB,
        .log_level = "info",
        .drain_timeout_s = 25,
    };
}
