/* What the routes under /jobs share. */
#ifndef SERVER_HTTP_ROUTES_JOBS_H
#define SERVER_HTTP_ROUTES_JOBS_H

#include "server/http/route.h"

extern const struct route route_job_submit;
extern const struct route route_job_list;
extern const struct route route_job_model;
extern const struct route route_job_events;

/* The job that the path names. If false, the exchange has its problem and the record is empty. */
bool jobs_find(struct exchange *exchange, struct record *record);

/* Sets the problem for a job that has no such part: "model" or "report". */
void jobs_refuse_part(struct exchange *exchange, const struct record *record, const char *part);

/* Sets the problem, and returns NULL for the response. */
struct MHD_Response *jobs_fail(struct exchange *exchange, const struct error *err);

/* Releases the record. */
struct MHD_Response *jobs_record_response(struct record *record);

/* With its block. NULL once the exchange has its problem. */
json_t *jobs_load_report(struct exchange *exchange);

#endif
