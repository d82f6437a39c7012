/*
 * The least rate of a transfer. Each byte moves a deadline on, but never to more than the grace
 * from now, so a fast start cannot pay for an endless trickle.
 */
#ifndef SERVER_HTTP_PACE_H
#define SERVER_HTTP_PACE_H

#include "server/config/config.h"

static inline double pace_start(const struct config *config, double now_s)
{
    return now_s + (double)config->idle_timeout_s;
}

/* The deadline once `bytes` more have passed. */
static inline double pace_advance(const struct config *config, double deadline_s, uint64_t bytes,
                                  double now_s)
{
    double latest_s = pace_start(config, now_s);
    if (config->min_bytes_per_s == 0)
        return latest_s;
    double earned_s = deadline_s + (double)bytes / (double)config->min_bytes_per_s;
    return earned_s < latest_s ? earned_s : latest_s;
}

#endif
