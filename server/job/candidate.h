/* One way to optimize a job's model. The job's own result is the candidate of its options. */
#ifndef SERVER_JOB_CANDIDATE_H
#define SERVER_JOB_CANDIDATE_H

#include "server/job/job.h"

struct candidate {
    struct options options;
    bool spills;      /* Its costly weights are made at once, for all who will read it. */
    bool writes_once; /* But for those that its one write can make in place. */
    bool tells_progress;
    bool probes;           /* It only serves to gather statistics; see optimizer/api/probes.h. */
    struct result *result; /* The caller destroys it. NULL after a failure. */
    double wait_s, run_s;
};

/*
 * Runs the core, on a worker if the job has a pool. The job's statistics answer the probes of the
 * job's passes alone, so a candidate that would need them for other passes is refused.
 */
MUST_CHECK enum status candidate_make(struct job *job, struct candidate *candidate,
                                      struct error *err);

#endif
