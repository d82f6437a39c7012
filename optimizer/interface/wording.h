/* Lists of names for errors, and notes for the report. */
#ifndef OPTIMIZER_INTERFACE_WORDING_H
#define OPTIMIZER_INTERFACE_WORDING_H

#include "optimizer/api/report.h"
#include "optimizer/ir/graph.h"

/* As many names as an error has room for. Starts zeroed. */
struct listing {
    char text[168];
    size_t left_out;
};

void listing_add(struct listing *listing, const char *name);

/* "a, b and 3 more", or "none". */
const char *listing_text(const struct listing *listing, struct arena *arena);

/* Says in the report what an option has left undone. `message` must outlive the job. */
void report_note(struct report *report, struct arena *arena, const char *option,
                 const char *message);

#endif
