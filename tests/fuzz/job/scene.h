/*
 * Has the service do a script's "task": "scan" MLflow, ask for credentials by "web_identity" or as
 * a "container", or take an event of the source of that name. Without one, it runs a stored job
 * with the script's "options" and its "origin" or "inputs", and lists it.
 */
#ifndef TESTS_FUZZ_JOB_SCENE_H
#define TESTS_FUZZ_JOB_SCENE_H

#include <jansson.h>
#include <stdbool.h>

#define SCAN_FAILED "the scan has failed, and has logged why"

/*
 * Aborts if the service breaks a promise or, for a seed, if the task leaves an answer unused or
 * ends with another code than the script "expects". Returns a new object with the "code" and
 * "detail" of the task's end, and all else that must be the same each time.
 */
json_t *scene_play(const json_t *script, bool is_seed);

#endif
