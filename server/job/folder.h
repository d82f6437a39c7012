/* A job whose files are a folder. The pipeline gives each of its models a turn as the job's own. */
#ifndef SERVER_JOB_FOLDER_H
#define SERVER_JOB_FOLDER_H

#include "server/job/members.h"

struct job_folder {
    struct members members;
    struct options options; /* As they were asked. The job has those of the model in turn. */
    const struct member *model;
    size_t turns;
    uint64_t absent; /* The required passes whose operators no result has had so far. */

    struct report totals; /* Without operators, declines or notes. */
    json_t *reports;      /* By path. */
    json_t *block;        /* The one that repeats most, or NULL. */
    size_t block_repeats;
    uint64_t report_bytes, made_bytes;
    int64_t aside_ms; /* Spent on samples, searches and verifying. */
    bool has_report;  /* All models are done, or the last one was refused. */

    json_t *claimed; /* The paths of the new data files, as keys. */
    struct data_files made;
    struct packed_file *files; /* Of the result: those made and, once it is whole, those kept. */
    size_t file_count;
};

/* Sets job->folder, which job_fini destroys. */
MUST_CHECK enum status folder_begin(struct job *job, struct error *err);

/* Makes this member the job's model. */
MUST_CHECK enum status folder_enter(struct job *job, const struct member *model, struct error *err);

/* The required passes that this model may lack, as another has or may have their operators. */
uint64_t folder_excuse(struct job *job);

/* For a model that has been judged. */
MUST_CHECK enum status folder_add_report(struct job *job, struct error *err);

/* Writes an accepted result, so that only one graph is in memory at a time. */
MUST_CHECK enum status folder_add_result(struct job *job, struct error *err);

/* After the last turn, whatever came of it. */
void folder_end(struct job *job, enum status status);

/* Adds the report to the files of a whole result, for an archive. */
MUST_CHECK enum status folder_enclose_report(const struct job *job, struct error *err);

void folder_destroy(struct job_folder *folder);

#endif
