#include "server/http/upload/upload.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "optimizer/base/bounds.h"
#include "server/base/files.h"
#include "server/http/header.h"
#include "server/job/unpack.h"
#include "server/net/client.h"
#include "server/net/url.h"
#include "server/runtime/inputs.h"

#define HOW_TO_SEND "curl -F model=@model.onnx"
#define WORD_SIZE_MAX_BYTES 256

static enum part_kind kind_of(const char *field)
{
    size_t row = option_index(field);
    if (row < option_count() && option_at(row)->type == OPTION_FILE)
        return PART_OPTION_FILE;
    if (strcmp(field, "model") == 0)
        return PART_MODEL;
    return strcmp(field, "data") == 0 ? PART_DATA : PART_OPTION;
}

static enum status find_field(struct upload *upload, const char *name, struct error *err)
{
    struct names names = {.kind = "field", .items = {"model", "data"}, .count = 2};
    if (upload->job->kind == JOB_OPTIMIZE) {
        option_names_add(&names, PLACE_FORM);
        names_add(&names, OPTIONS_OBJECT);
    }
    size_t index;
    if (names_find(&names, name, &index, err))
        return err->status;
    upload->field = names.items[index];
    upload->kind = kind_of(upload->field);
    return STATUS_OK;
}

static enum status begin_part(void *context, const char *name, const char *file_name,
                              struct error *err)
{
    struct upload *upload = context;
    if (++upload->parts > upload->config->max_parts)
        return error_set(err, STATUS_LIMIT,
                         "the request has more than %" PRIu64 " parts, the limit max_parts",
                         upload->config->max_parts);
    if (find_field(upload, name, err))
        return err->status;
    snprintf(upload->file_name, sizeof upload->file_name, "%s", file_name);
    upload->option_size = 0;
    if (upload->kind == PART_MODEL && upload->job->model_fd >= 0) {
        if (upload->job->kind != JOB_OPTIMIZE || !path_names_model(file_name))
            return error_set(err, STATUS_INVALID_REQUEST,
                             "the request has two \"model\" parts; external data goes in \"data\", "
                             "and several models to optimize need names that end in .onnx");
        /* In a folder, a file's name says what it is. */
        upload->kind = PART_DATA;
        upload->has_more_models = true;
    }
    return upload->kind == PART_OPTION ? STATUS_OK
                                       : spool_open(&upload->spool, upload->config->data_dir, err);
}

static enum status add_content(void *context, const char *bytes, size_t size, struct error *err)
{
    struct upload *upload = context;
    if (upload->kind != PART_OPTION)
        return spool_write(&upload->spool, bytes, size, err);
    size_t room = sizeof upload->option - upload->option_size;
    size_t kept = smaller(size, room);
    memcpy(upload->option + upload->option_size, bytes, kept);
    upload->option_size += kept;
    return STATUS_OK;
}

/* Reads the file into `line` if it is one short line of text, which no model is. */
static bool holds_a_path(int fd, char *line, size_t capacity)
{
    ssize_t size = pread(fd, line, capacity, 0);
    if (size <= 0 || (size_t)size == capacity)
        return false;
    line[size] = '\0';
    for (ssize_t i = 0; i < size; i++) {
        if (iscntrl((unsigned char)line[i]))
            return false;
    }
    return line[0] != '<'; /* The core has better words for HTML. */
}

static enum status end_model(struct upload *upload, struct error *err)
{
    if (spool_take(&upload->spool, &upload->job->model_fd, err))
        return err->status;
    /* In a folder it is the model's path, and percent-encoding may have tripled its length. */
    if (strlen(upload->file_name) >= sizeof upload->job->name)
        path_restore(upload->file_name);
    snprintf(upload->job->name, sizeof upload->job->name, "%.255s", upload->file_name);
    char line[300];
    if (upload->file_name[0] || !holds_a_path(upload->job->model_fd, line, sizeof line))
        return STATUS_OK;
    return error_set(
        err, STATUS_NOT_ONNX,
        "got the text \"%s\" instead of a model; send the file itself, with -F and an @: %s", line,
        HOW_TO_SEND);
}

static enum status end_data(struct upload *upload, struct error *err)
{
    int fd;
    if (spool_take(&upload->spool, &fd, err))
        return err->status;
    if (upload->file_name[0])
        return data_files_take(&upload->job->data, upload->file_name, fd, err);
    /* A form whose file input was left blank still sends the part, nameless and empty. */
    bool is_empty = lseek(fd, 0, SEEK_END) == 0;
    close(fd);
    if (is_empty)
        return STATUS_OK;
    return error_set(err, STATUS_INVALID_REQUEST,
                     "a \"data\" part has no file name; send the file itself, with an @: "
                     "curl -F data=@model.onnx.data");
}

/* Reads the part as the option's text, if the option has a word and the part is as short as one. */
static bool holds_a_word(struct upload *upload, const struct option_info *option, int fd)
{
    ssize_t size = pread(fd, upload->option, WORD_SIZE_MAX_BYTES + 1, 0);
    upload->option_size = size > 0 ? (size_t)size : 0;
    return option->choices && size > 0 && size <= WORD_SIZE_MAX_BYTES &&
           !memchr(upload->option, '\0', upload->option_size);
}

static enum status end_option_file(struct upload *upload, struct error *err)
{
    int fd;
    if (spool_take(&upload->spool, &fd, err))
        return err->status;
    size_t row = option_index(upload->field);
    if (holds_a_word(upload, option_at(row), fd)) {
        close(fd);
        return upload_add_option(upload, upload->field, upload->option, upload->option_size, err);
    }
    bool is_left_blank = !upload->file_name[0] && lseek(fd, 0, SEEK_END) == 0;
    if (is_left_blank || upload->job->option_fds[row] >= 0) {
        close(fd);
        return is_left_blank ? STATUS_OK
                             : error_set(err, STATUS_INVALID_REQUEST,
                                         "the request has two \"%s\" parts", upload->field);
    }
    upload->job->option_fds[row] = fd;
    if (inputs_check(upload->field, fd, err))
        return err->status;
    return option_parser_add_file(&upload->options, row, err);
}

static enum status check_url(const struct upload *upload, const char *name, struct error *err)
{
    const char *url = json_string_value(option_parser_value(&upload->options, name));
    struct error cause;
    if (url && net_check_url(upload->config, url, &cause))
        return error_set(err, cause.status, "%s: %s", name, cause.message);
    return STATUS_OK;
}

enum status upload_add_option(struct upload *upload, const char *name, const char *value,
                              size_t size, struct error *err)
{
    if (option_parser_add(&upload->options, name, value, size, err))
        return err->status;
    if (option_parser_value(&upload->options, "callback_url") && !upload->config->callback_secret)
        return error_set(err, STATUS_INVALID_OPTION,
                         "callback_url is off until the service has a callback_secret");
    for (size_t row = 0; row < option_count(); row++) {
        if (option_at(row)->type == OPTION_URL && check_url(upload, option_at(row)->name, err))
            return err->status;
    }
    return STATUS_OK;
}

static enum status end_part(void *context, struct error *err)
{
    struct upload *upload = context;
    if (upload->kind == PART_MODEL)
        return end_model(upload, err);
    if (upload->kind == PART_DATA)
        return end_data(upload, err);
    if (upload->kind == PART_OPTION_FILE)
        return end_option_file(upload, err);
    return upload_add_option(upload, upload->field, upload->option, upload->option_size, err);
}

void upload_init(struct upload *upload, struct job *job, const struct config *config)
{
    *upload = (struct upload){.job = job, .config = config, .options.takes_urls = true};
    spool_init(&upload->spool);
}

static enum status check_size(const struct upload *upload, uint64_t size_bytes, struct error *err)
{
    if (size_bytes <= upload->config->max_upload_bytes)
        return STATUS_OK;
    return error_set(err, STATUS_LIMIT,
                     "the request has more than %" PRIu64 " bytes, the limit max_upload_bytes; "
                     "with external_data=keep, data files need not be sent",
                     upload->config->max_upload_bytes);
}

enum status upload_expect(const struct upload *upload, uint64_t size_bytes, struct error *err)
{
    if (check_size(upload, size_bytes, err))
        return err->status;
    /* Some network file systems report no size at all. There, only a write can tell. */
    struct statvfs disk;
    if (statvfs(upload->config->data_dir, &disk) != 0 || !disk.f_blocks ||
        size_bytes <= (uint64_t)disk.f_bavail * disk.f_frsize)
        return STATUS_OK;
    return error_set(
        err, STATUS_NO_SPACE,
        "the service's disk has no room for an upload of %" PRIu64
        " bytes; to free room, DELETE stored jobs, or lower retention_s or retention_bytes",
        size_bytes);
}

enum status upload_begin(struct upload *upload, const char *content_type, struct error *err)
{
    static const struct multipart_handler handler = {begin_part, add_content, end_part};
    upload->is_multipart = header_is(content_type, "multipart/form-data");
    if (upload->is_multipart)
        return multipart_init(&upload->multipart, content_type, &handler, upload, err);
    return begin_part(upload, "model", "", err);
}

enum status upload_receive(struct upload *upload, const char *bytes, size_t size, struct error *err)
{
    upload->received_bytes += size;
    if (check_size(upload, upload->received_bytes, err))
        return err->status;
    return upload->is_multipart ? multipart_feed(&upload->multipart, bytes, size, err)
                                : add_content(upload, bytes, size, err);
}

/* An empty body, or a file input that was left blank, is no model. */
static enum status take_model_url(struct upload *upload, struct error *err)
{
    struct job *job = upload->job;
    if (job->model_fd >= 0) {
        if (lseek(job->model_fd, 0, SEEK_END) != 0)
            return error_set(err, STATUS_INVALID_REQUEST,
                             "the request has both a model and a model_url; send only one");
        close(job->model_fd);
        job->model_fd = -1;
    }
    job->model_url = json_incref(option_parser_value(&upload->options, "model_url"));
    struct url url;
    enum status status = url_init(&url, json_string_value(job->model_url), err);
    if (!status)
        snprintf(job->name, sizeof job->name, "%s", path_file_name(url.path));
    url_fini(&url);
    return status;
}

enum status upload_finish(struct upload *upload, struct error *err)
{
    if (upload->is_multipart ? multipart_finish(&upload->multipart, err) : end_part(upload, err))
        return err->status;
    bool has_url = option_parser_value(&upload->options, "model_url") != NULL;
    if (upload->job->model_fd < 0 && !has_url)
        return error_set(err, STATUS_INVALID_REQUEST,
                         "the request has no \"model\" part; send one: " HOW_TO_SEND);
    if (option_parser_finish(&upload->options, &upload->job->options, err))
        return err->status;
    upload->job->callback_url = json_incref(option_parser_value(&upload->options, "callback_url"));
    upload->job->pass_words = json_incref(option_parser_value(&upload->options, "passes"));
    upload->job->options.folder |= upload->has_more_models;
    bool was_archive;
    return has_url ? take_model_url(upload, err)
                   : job_unpack(upload->job, upload->config, false, &was_archive, err);
}

void upload_fini(struct upload *upload)
{
    spool_fini(&upload->spool);
    option_parser_fini(&upload->options);
}
