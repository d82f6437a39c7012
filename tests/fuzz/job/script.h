/*
 * Plays the servers and the Python worker from a script. It defines all of net/transfer.h and
 * runtime/process.h, so a program that has it can open no connection and start no process.
 *
 * A script's "answers" are objects, of which a request gets the first unused one whose "to" is part
 * of "METHOD URL" or "worker DO", or else the last such. Its "files" are [hex, repeats] by name.
 *
 *   A server's: "status" (0 for no connection), "headers", "cut", and one of "body" (text or JSON),
 *               "file" with "from" and "size", or "lists_uploads".
 *   A worker's: "body", or "ending" with "number". Also its notes "progress", "step", "difference".
 *   The "body" of the answer to "query" or "event" is what a client sends.
 */
#ifndef TESTS_FUZZ_JOB_SCRIPT_H
#define TESTS_FUZZ_JOB_SCRIPT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The servers of the configuration, and the one of allowed_origins. */
#define SCRIPT_MLFLOW "https://mlflow.test"
#define SCRIPT_HUB "https://hub.test"
#define SCRIPT_S3 "https://s3.test"
#define SCRIPT_ISSUER "https://issuer.test"
#define SCRIPT_ALLOWED "https://files.test"

#define SCRIPT_ANSWERS_MAX 64

struct script {
    const json_t *json;
    bool is_used[SCRIPT_ANSWERS_MAX];
    unsigned requests, worker_requests;
    bool has_verified; /* The worker has said so. */
    json_t *trail;     /* Each request to a server. */
    json_t *uploads;   /* As MLflow would list them. */
};

/* One plays at a time. */
void script_begin(struct script *script, const json_t *json);
void script_end(struct script *script);

/* NULL if there is none, or the script has had too many requests. */
const json_t *script_answer(const char *request);

/* A file in memory, which the caller closes. It is empty if the script has no such file. */
int script_open(const char *name);

/* No fault is injected into a stand-in. The first returns what the second takes. */
int stand_in_enter(void);
void stand_in_leave(int entered);

#endif
