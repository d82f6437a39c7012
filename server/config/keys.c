#include "server/config/keys.h"

#include "server/config/quantity.h"

#define MEMBER(name) #name, offsetof(struct config, name)
#define NUMBER(value, least, most) .default_number = (value), .min = (least), .max = (most)

/* Far beyond any use, and small enough that sums, and times in nanoseconds, cannot overflow. */
#define COUNT_MAX 1000000000
#define SIZE_MAX_BYTES (1024 * TIB)
#define DURATION_MAX_S (3650 * DAY_S)

/* The reader allows no more, as it follows subgraphs by recursion. */
#define NESTING_MAX 32

static const struct key table[] = {
    {MEMBER(listen), KEY_ADDRESS, "where to listen; port 0 picks a free one",
     .default_text = "127.0.0.1:8080"},
    {MEMBER(data_dir), KEY_PATH, .help = "holds jobs and uploads"},
    {MEMBER(workers), KEY_COUNT, "jobs that run at once", NUMBER(1, 1, WORKERS_MAX)},

    {MEMBER(max_upload_bytes), KEY_SIZE, "largest request body",
     NUMBER(64 * GIB, 1, SIZE_MAX_BYTES)},
    {MEMBER(max_parts), KEY_COUNT, "parts of a form, members of an archive",
     NUMBER(4096, 1, COUNT_MAX)},
    {MEMBER(max_nodes), KEY_COUNT, "nodes of a model", NUMBER(1000000, 1, COUNT_MAX)},
    {MEMBER(max_nesting), KEY_COUNT, "depth of subgraphs", NUMBER(32, 1, NESTING_MAX)},
    {MEMBER(job_memory_bytes), KEY_SIZE, "memory for one job's graph",
     NUMBER(GIB, 1, SIZE_MAX_BYTES)},
    {MEMBER(job_timeout_s), KEY_DURATION, "running time of one job",
     NUMBER(600, 1, DURATION_MAX_S)},
    {MEMBER(max_connections), KEY_COUNT, "open connections", NUMBER(256, 1, COUNT_MAX)},
    {MEMBER(idle_timeout_s), KEY_DURATION, "silence that ends a connection",
     NUMBER(60, 1, 7 * DAY_S)},
    {MEMBER(min_bytes_per_s), KEY_SIZE, "slowest client; 0 allows any",
     NUMBER(KIB, 0, SIZE_MAX_BYTES)},
    {MEMBER(max_waiting_jobs), KEY_COUNT, "/optimize and /inspect requests at once",
     NUMBER(32, 1, COUNT_MAX)},
    {MEMBER(max_queued_jobs), KEY_COUNT, "stored jobs that have not started",
     NUMBER(1000, 1, COUNT_MAX)},

    {MEMBER(retention_s), KEY_DURATION, "how long a finished job is kept",
     NUMBER(7 * DAY_S, 1, DURATION_MAX_S)},
    {MEMBER(retention_bytes), KEY_SIZE, "disk space for finished jobs",
     NUMBER(100 * GIB, 1, SIZE_MAX_BYTES)},

    {MEMBER(verify_python), KEY_PATH, .help = "Python with onnxruntime, onnx and numpy"},
    {MEMBER(verify_workers), KEY_COUNT, "verifications that run at once",
     NUMBER(1, 1, WORKERS_MAX)},
    {MEMBER(verify_timeout_s), KEY_DURATION, "time for one comparison of two models",
     NUMBER(600, 1, DURATION_MAX_S)},
    {MEMBER(verify_memory_bytes), KEY_SIZE, "memory for one comparison",
     NUMBER(8 * GIB, 1, SIZE_MAX_BYTES)},
    {MEMBER(tune_timeout_s), KEY_DURATION, "time for one search within max_drift",
     NUMBER(3600, 1, DURATION_MAX_S)},
    {MEMBER(tune_memory_bytes), KEY_SIZE, "memory for one search",
     NUMBER(16 * GIB, 1, SIZE_MAX_BYTES)},
    {MEMBER(tune_disk_bytes), KEY_SIZE, "temporary files of one search",
     NUMBER(100 * GIB, 1, SIZE_MAX_BYTES)},

    {MEMBER(token), KEY_SECRET, .help = "bearer token that may read and write"},
    {MEMBER(read_token), KEY_SECRET, .help = "bearer token that may only read"},
    {MEMBER(token_file), KEY_PATH, .help = "file of bearer tokens"},
    {MEMBER(allow_unauthenticated), KEY_SWITCH, .help = "listen beyond loopback without a token"},
    {MEMBER(tls_cert_file), KEY_PATH, .help = "certificate chain in PEM form"},
    {MEMBER(tls_key_file), KEY_PATH, .help = "its private key"},
    {MEMBER(cors_origins), KEY_LIST, .help = "origins whose pages may call the service"},
    {MEMBER(allowed_hosts), KEY_LIST, .help = "further Host names to accept without a token"},

    {MEMBER(log_level), KEY_LOG_LEVEL, "error, info or debug", .default_text = "info"},
    {MEMBER(drain_timeout_s), KEY_DURATION, "time to finish work after SIGTERM",
     NUMBER(25, 0, DURATION_MAX_S)},

    {MEMBER(allowed_origins), KEY_LIST,
     .help = "origins that model_url, callback_url and redirects may reach"},
    {MEMBER(outgoing_timeout_s), KEY_DURATION, "silence that ends an outgoing request",
     NUMBER(120, 1, DAY_S)},
    {MEMBER(outgoing_ca_file), KEY_PATH, .help = "authorities to trust instead of the system's"},
    {MEMBER(outgoing_proxy), KEY_SECRET, .help = "URL of the proxy for outgoing requests"},
    {MEMBER(outgoing_no_proxy), KEY_LIST, .help = "hosts that are reached without outgoing_proxy"},
    {MEMBER(callback_secret), KEY_SECRET, .help = "signs callbacks: whsec_ and base64"},
    {MEMBER(callback_retry_s), KEY_DURATION, "first gap between tries of a callback",
     NUMBER(5, 1, DAY_S)},

    {MEMBER(mlflow_url), KEY_TEXT, .help = "the MLflow server"},
    {MEMBER(mlflow_webhook_secret), KEY_SECRET, .help = "turns /hooks/mlflow on"},
    {MEMBER(mlflow_token), KEY_SECRET, .help = "bearer token for MLflow"},
    {MEMBER(mlflow_username), KEY_TEXT, .help = "user for MLflow's basic authentication"},
    {MEMBER(mlflow_password), KEY_SECRET, .help = "that user's password"},
    {MEMBER(mlflow_buckets), KEY_LIST,
     .help = "buckets in which MLflow's files are read and written directly"},
    {MEMBER(mlflow_scan_s), KEY_DURATION, "gap between scans for missed versions; 0 for none",
     NUMBER(600, 0, DURATION_MAX_S)},
    {MEMBER(huggingface_url), KEY_TEXT, "the Hugging Face hub",
     .default_text = "https://huggingface.co"},
    {MEMBER(huggingface_webhook_secret), KEY_SECRET, .help = "turns /hooks/huggingface on"},
    {MEMBER(huggingface_token), KEY_SECRET, .help = "token for private repositories"},
    {MEMBER(huggingface_range_bytes), KEY_SIZE, "size of a range of a large download",
     NUMBER(10 * GIB, KIB, 46 * GIB)},
    {MEMBER(s3_endpoint), KEY_TEXT, .help = "the S3 service"},
    {MEMBER(s3_region), KEY_TEXT, "its region", .default_text = "us-east-1"},
    {MEMBER(s3_access_key), KEY_SECRET, .help = "its access key"},
    {MEMBER(s3_secret_key), KEY_SECRET, .help = "its secret key"},
    {MEMBER(s3_session_token), KEY_SECRET, .help = "the token of temporary keys"},
    {MEMBER(s3_credentials), KEY_TEXT, "keys, web_identity, container or none",
     .default_text = "keys"},
    {MEMBER(s3_credentials_url), KEY_TEXT, .help = "the STS, or the container's agent"},
    {MEMBER(s3_role_arn), KEY_TEXT, .help = "the role that web_identity assumes"},
    {MEMBER(s3_role_session), KEY_TEXT, "the name of its sessions", .default_text = "onnxfuse"},
    {MEMBER(s3_identity_file), KEY_PATH, .help = "file with the token for s3_credentials_url"},
    {MEMBER(s3_identity_token), KEY_SECRET, .help = "that token, if there is no file"},
    {MEMBER(s3_part_bytes), KEY_SIZE, "size of a part of a multipart upload",
     NUMBER(64 * MIB, 5 * MIB, 5 * GIB)},
    {MEMBER(s3_webhook_secret), KEY_SECRET, .help = "turns /hooks/s3 on"},

    {MEMBER(database_url), KEY_SECRET, .help = "PostgreSQL that replicas share, instead of SQLite"},
    {MEMBER(store_url), KEY_TEXT, .help = "s3://BUCKET/PREFIX for their files"},
    {MEMBER(lease_s), KEY_DURATION, "silence after which a worker loses its job",
     NUMBER(30, 1, DAY_S)},
    {MEMBER(role), KEY_TEXT, "all, api or worker", .default_text = "all"},

};

_Static_assert(KEYS_MAX < NAMES_MAX, "struct names has room for the keys");
_Static_assert(COUNT_OF(table) <= KEYS_MAX, "struct settings has a slot for each key");

size_t key_count(void)
{
    return COUNT_OF(table);
}

const struct key *key_at(size_t index)
{
    return &table[index];
}

struct names key_names(void)
{
    struct names names = {.kind = "key"};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        names_add(&names, table[i].name);
    return names;
}
