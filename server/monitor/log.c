#include "server/monitor/log.h"

void log_event(enum log_level level, const char *event, json_t *fields)
{
    static const char *const levels[] = {"error", "info", "debug"};
    json_t *line = json_pack("{ss ss}", "level", levels[level], "event", event);
    if (fields)
        json_object_update(line, fields);
    flockfile(stderr);
    json_dumpf(line, stderr, JSON_COMPACT);
    fputc('\n', stderr);
    funlockfile(stderr);
    json_decref(line);
    json_decref(fields);
}
