/* One way to optimize a job's model. The job's own result is the candidate of its options. */
#ifndef SERVER_JOB_CANDIDATE_H
#define SERVER_JOB_CANDIDATE_H

#include "server/job/job.h"

struct candidate {
    struct options options;
    bool spills;      /* Its costly weights are made at once, for all who will read it. */
    bool writes_once; /* But for those that its one write can make in place. */
    bool tells_progress;
    bool only_inspects;
    bool is_draft;         /* Nobody gets it, so its weights go where the runtime can leave them. */
    bool probes;           /* It only serves to gather statistics; see optimizer/api/probes.h. */
    double deadline_s;     /* A search's, on the monotonic clock. Or 0. */
    uint64_t spill_bytes;  /* A limit beside the job's. Or 0. */
    struct result *result; /* The caller destroys it. NULL after a failure. */
    double wait_s, run_s;
};

/*
 * Runs the core, on a worker if the job has a pool. A candidate that needs other statistics than
 * the job has is refused.
 */
MUST_CHECK enum status candidate_make(struct job *job, struct candidate *candidate,
                                      struct error *err);

#endif
