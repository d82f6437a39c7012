/* POST /inspect: receives a model and describes it. */
#include "server/http/upload/submission.h"
#include "server/report/inspection.h"

static void begin(struct exchange *exchange)
{
    submission_begin(exchange, JOB_INSPECT);
}

static struct MHD_Response *respond(struct exchange *exchange)
{
    const struct job *job = submission_run(exchange, false);
    if (!job)
        return NULL;
    return response_from_json(inspection_to_json(result_inspection(job->result)), MEDIA_JSON);
}

const struct route route_inspect = {"POST",  "/inspect",    begin, submission_receive,
                                    respond, submission_end};
