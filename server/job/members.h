/* The files of a folder, and which of them the models read. */
#ifndef SERVER_JOB_MEMBERS_H
#define SERVER_JOB_MEMBERS_H

#include "server/files/packed_file.h"
#include "server/job/job.h"

struct member {
    struct packed_file file; /* Borrowed from the job's data. */
    bool is_model;
    size_t data_count;           /* The files that it reads, if it is a model. */
    const struct member *data;   /* One of them. */
    size_t reader_count;         /* The models that read it. */
    const struct member *reader; /* One of them. */
    bool has_kept_reader;        /* A model that is not named as one, and so is not replaced. */
};

struct members {
    struct member *items; /* By path. The owner frees them. */
    size_t count, model_count;
};

MUST_CHECK enum status members_list(struct job *job, struct members *members, struct error *err);

/* NULL if there is none. */
const struct member *members_find(const struct members *members, const char *path);

/* Whether the result has it as it is. */
bool member_is_kept(const struct member *member);

#endif
