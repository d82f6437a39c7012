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
#define WORKERS_MAX 128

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
    uint64_t tune_timeout_s;
    uint64_t tune_memory_bytes;
    uint64_t tune_disk_bytes;

    const char *token; /* With both scopes. */
    const char *read_token;
    const char *token_file;
    bool allow_unauthenticated;
    const char *tls_cert_file, *tls_key_file;
    struct text_list cors_origins, allowed_hosts;

    const char *log_level; /* "error", "info" or "debug" */
    uint64_t drain_timeout_s;

    struct text_list allowed_origins;
    uint64_t outgoing_timeout_s;
    const char *outgoing_ca_file;
    const char *outgoing_proxy;
    struct text_list outgoing_no_proxy;
    const char *callback_secret;
    uint64_t callback_retry_s;

    const char *mlflow_url;
    const char *mlflow_webhook_secret;
    const char *mlflow_token;
    const char *mlflow_username;
    const char *mlflow_password;
    struct text_list mlflow_buckets;
    uint64_t mlflow_scan_s;
    const char *huggingface_url;
    const char *huggingface_webhook_secret;
    const char *huggingface_token;
    uint64_t huggingface_range_bytes;
    const char *s3_endpoint;
    const char *s3_region;
    const char *s3_access_key;
    const char *s3_secret_key;
    const char *s3_session_token;
    const char *s3_credentials; /* "keys", "web_identity", "container" or "none" */
    const char *s3_credentials_url;
    const char *s3_role_arn, *s3_role_session;
    const char *s3_identity_file, *s3_identity_token;
    uint64_t s3_part_bytes;
    const char *s3_webhook_secret;

    const char *database_url;
    const char *store_url;
    uint64_t lease_s;
    const char *role;

    struct hook_rule *rules; /* From the file alone. */
};

/* The defaults, but for that of data_dir, which settings_init takes from the environment. */
void config_init(struct config *config);

unsigned usable_cores(void);

#endif
