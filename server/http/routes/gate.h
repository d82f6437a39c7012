/* Decides from its headers whether a request is served: who sent it, and whether there is room. */
#ifndef SERVER_HTTP_ROUTES_GATE_H
#define SERVER_HTTP_ROUTES_GATE_H

#include "server/access/tokens.h"
#include "server/http/route.h"

struct gate {
    struct tokens tokens;
    atomic_bool is_draining;
    atomic_uint_fast64_t requests;     /* Let in, and still under way. */
    atomic_uint_fast64_t waiting_jobs; /* Those of them that wait for their job. */
    atomic_uint_fast64_t uploads;      /* Those that bring a job to be stored. */
};

/* The exchange must have a route. If it is let in, call gate_leave; if not, it has a problem. */
bool gate_enter(struct exchange *exchange);
void gate_leave(const struct exchange *exchange);

/* Sets the exchange's problem if it returns true. */
bool gate_refuse_if_draining(struct exchange *exchange);

#endif
