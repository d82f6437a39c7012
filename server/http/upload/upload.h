/* Turns a request's body, raw or multipart, into a job's files and options as it arrives. */
#ifndef SERVER_HTTP_UPLOAD_UPLOAD_H
#define SERVER_HTTP_UPLOAD_UPLOAD_H

#include "server/files/spool.h"
#include "server/http/upload/multipart.h"
#include "server/job/job.h"
#include "server/options/parser.h"

enum part_kind { PART_MODEL, PART_DATA, PART_OPTION_FILE, PART_OPTION };

struct upload {
    struct job *job;
    const struct config *config;
    uint64_t received_bytes, parts;
    struct option_parser options;
    bool is_multipart, has_more_models;
    struct multipart multipart;

    /* The part that is arriving. A raw body is one PART_MODEL. */
    enum part_kind kind;
    const char *field;
    char file_name[MULTIPART_HEADERS_MAX_BYTES];
    struct spool spool;
    char option[OPTION_SIZE_MAX_BYTES + 1]; /* One more, so that the parser sees an excess. */
    size_t option_size;
};

void upload_init(struct upload *upload, struct job *job, const struct config *config);

/* Refuses a body of this length before it is read, if it is past the limit or the free space. */
MUST_CHECK enum status upload_expect(const struct upload *upload, uint64_t size_bytes,
                                     struct error *err);

/* `content_type` may be NULL. */
MUST_CHECK enum status upload_begin(struct upload *upload, const char *content_type,
                                    struct error *err);
MUST_CHECK enum status upload_receive(struct upload *upload, const char *bytes, size_t size,
                                      struct error *err);

/* From the query. A URL that may not be reached is refused here and now. */
MUST_CHECK enum status upload_add_option(struct upload *upload, const char *name, const char *value,
                                         size_t size, struct error *err);

/* On success the job is ready to run, once its model_url, if it has one, is fetched. */
MUST_CHECK enum status upload_finish(struct upload *upload, struct error *err);

void upload_fini(struct upload *upload);

#endif
