/* What is known of a job apart from its files and its report. */
#ifndef SERVER_STORE_RECORD_H
#define SERVER_STORE_RECORD_H

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#define RECORD_ID_LENGTH 32
#define RECORD_NAME_BYTES 256

enum job_state {
    STATE_QUEUED,
    STATE_RUNNING,
    STATE_SUCCEEDED,
    STATE_FAILED,
    STATE_CANCELLED,
    STATE_COUNT
};

/* The route that a job came by. */
#define SOURCE_JOBS "jobs"
#define SOURCE_OPTIMIZE "optimize"

/* All zeros stands for no job. */
struct record {
    char id[RECORD_ID_LENGTH + 1];
    char source[16];
    char name[RECORD_NAME_BYTES]; /* Of the model, if the client gave one. It need not be UTF-8. */
    int64_t sequence;             /* Rises in the order of arrival. */
    enum job_state state;
    int64_t created_ms, started_ms, finished_ms; /* Since 1970, or 0 for not yet. */
    int64_t attempt;      /* Counts its starts, so it also tells one claim from the next. */
    int64_t excused;      /* Attempts that a stop, or a store that was full or away, cut short. */
    int64_t crashes;      /* How often the process died while the job ran. */
    int64_t fingerprint;  /* Of a request that had an idempotency key. */
    int64_t result_bytes; /* 0 if no result is kept. */
    bool result_is_tar;
    json_t *options;
    json_t *counters, *error; /* Either may be NULL. */
    json_t *origin;           /* NULL unless the model is fetched; see sources/origin.h. */
    json_t *callback_url;     /* A string, or NULL. */
    bool owes_callback;
};

/* What a job may have to wait for besides a worker. It is in the last lane that fits. */
enum lane { LANE_PLAIN, LANE_VERIFIED, LANE_REMOTE, LANE_SEARCHING, LANE_COUNT };

#define LANE_BIT(lane) (1U << (lane))

enum lane record_lane(const struct record *record);

const char *state_name(enum job_state state);

/* STATE_COUNT if there is none of that name. */
enum job_state state_from_name(const char *name);

static inline bool record_exists(const struct record *record)
{
    return record->id[0] != '\0';
}

static inline bool record_has_ended(const struct record *record)
{
    return record->state >= STATE_SUCCEEDED;
}

/* The clock of a record's times. */
int64_t record_now_ms(void);

/* Leaves it all zeros. */
void record_fini(struct record *record);

#endif
