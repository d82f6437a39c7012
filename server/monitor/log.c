#include "server/monitor/log.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "optimizer/base/status.h"
#include "server/base/json_print.h"
#include "server/base/text.h"
#include "server/monitor/log_writer.h"
#include "server/monitor/metrics.h"

static const char *const level_names[] = {"error", "info", "debug"};
static enum log_level most_verbose = LOG_LEVEL_INFO;

static void log_gap(uint64_t lines)
{
    log_event(LOG_LEVEL_ERROR, "log_dropped", json_pack("{sI}", "lines", (json_int_t)lines));
}

void log_set_level(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(level_names); i++) {
        if (strcmp(name, level_names[i]) == 0)
            most_verbose = (enum log_level)i;
    }
}

enum status log_start(struct error *err)
{
    return log_writer_start(log_gap, err);
}

void log_stop(void)
{
    log_writer_stop();
}

static json_t *time_to_json(void)
{
    struct timespec now;
    struct tm utc;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    return json_sprintf("%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

static void print_line(const json_t *line)
{
    /* As ASCII, no name from a request can steer the terminal that shows the log. */
    char *text = json_text(line, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    if (!text) {
        metrics_log_line_dropped();
        return;
    }
    size_t length = strlen(text);
    text[length] = '\n';
    log_writer_add(text, length + 1);
    free(text);
}

void log_event(enum log_level level, const char *event, json_t *fields)
{
    if (level <= most_verbose) {
        json_t *line = json_pack("{so ss ss}", "time", time_to_json(), "level", level_names[level],
                                 "event", event);
        json_object_update_missing(line, fields);
        print_line(line);
        json_decref(line);
    }
    json_decref(fields);
}

void log_store_trouble(const char *id, const struct error *err)
{
    log_event(LOG_LEVEL_ERROR, "store_failed",
              json_pack("{ss* ss so}", "job_id", id, "code", status_code(err->status), "detail",
                        text_to_json(err->message)));
}
