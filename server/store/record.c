#include "server/store/record.h"

#include <string.h>
#include <time.h>

const char *state_name(enum job_state state)
{
    static const char *const names[] = {"queued", "running", "succeeded", "failed", "cancelled"};
    return names[state];
}

enum job_state state_from_name(const char *name)
{
    enum job_state state = STATE_QUEUED;
    while (state < STATE_COUNT && strcmp(name, state_name(state)) != 0)
        state++;
    return state;
}

int64_t record_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void record_fini(struct record *record)
{
    json_decref(record->options);
    json_decref(record->counters);
    json_decref(record->error);
    json_decref(record->origin);
    json_decref(record->callback_url);
    *record = (struct record){0};
}

enum lane record_lane(const struct record *record)
{
    if (json_object_get(record->options, "max_drift"))
        return LANE_SEARCHING;
    if (record->origin)
        return LANE_REMOTE;
    bool needs_verifier = json_is_true(json_object_get(record->options, "verify")) ||
                          json_object_get(record->options, "samples");
    return needs_verifier ? LANE_VERIFIED : LANE_PLAIN;
}
