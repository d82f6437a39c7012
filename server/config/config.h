/* The service's settings. Each member is a key of the file, a variable and a flag. */
#ifndef SERVER_CONFIG_CONFIG_H
#define SERVER_CONFIG_CONFIG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text_list {
    size_t count;
    const char *const *items;
};

/* Read-only once the service has started. A text that is not set is NULL. */
struct config {
    const char *listen;
    const char *data_dir;
    uint64_t workers;

    uint64_t max_upload_bytes;
    uint64_t max_parts; /* Of a multipart body, and members of a tar. */
    uint64_t max_nodes;
    uint64_t max_nesting;
    uint64_t job_memory_bytes;
    uint64_t job_timeout_s;
    uint64_t max_connections;
    uint64_t idle_timeout_s;
    uint64_t min_bytes_per_s;  /* What a client must average, after idle_timeout_s of grace. */
    uint64_t max_waiting_jobs; /* Requests to /optimize and /inspect that are under way. */
    uint64_t max_queued_jobs;  /* Stored jobs that have not started. */

    uint64_t retention_s;
    uint64_t retention_bytes;

    const char *verify_python;
    uint64_t verify_workers;
    uint64_t verify_timeout_s;
    uint64_t verify_memory_bytes;

    const char *token; /* With both scopes. */
    const char *read_token;
    const char *token_file;
    bool allow_unauthenticated;
    const char *tls_cert_file, *tls_key_file;
    struct text_list cors_origins, allowed_hosts;

    const char *log_level; /* "error", "info" or "debug" */
    uint64_t drain_timeout_s;
};

/* The defaults, but for that of data_dir, which settings_init takes from the environment. */
void config_init(struct config *config);

#endif
