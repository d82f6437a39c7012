#include "server/cli/data_path.h"

#include <errno.h>
#include <sys/stat.h>

#include "server/base/files.h"
#include "server/base/text.h"
#include "server/cli/links.h"
#include "server/cli/readers.h"

#define NAMES_MAX 1000U

static void set_number(struct data_path *data, unsigned number)
{
    data->number = number;
    snprintf(data->path, sizeof data->path, number ? "%s.%u.data" : "%s.data", data->output,
             number);
}

void data_path_init(struct data_path *data, const char *input, const char *output)
{
    *data = (struct data_path){.input = input, .output = output};
    set_number(data, 0);
}

/* The input may be in another folder, and reach the file through a link. */
static enum status find_other_reader(const struct data_path *data, char reader[PATH_MAX],
                                     struct error *err)
{
    bool input_reads = false;
    if (!path_leads_through(data->input, data->output) &&
        readers_include(data->path, data->input, &input_reads, err))
        return err->status;
    if (!input_reads)
        return readers_find(data->path, data->output, reader, err);
    snprintf(reader, PATH_MAX, "%s", data->input);
    return STATUS_OK;
}

typedef enum status (*test_fn)(const struct data_path *data, bool *passes, struct error *err);

static enum status is_of_old_output(const struct data_path *data, bool *passes, struct error *err)
{
    struct stat info;
    *passes = false;
    if (stat(data->path, &info) != 0 || !S_ISREG(info.st_mode))
        return STATUS_OK;
    return readers_include(data->path, data->output, passes, err);
}

static enum status is_absent(const struct data_path *data, bool *passes, struct error *err)
{
    struct stat info;
    *passes = lstat(data->path, &info) != 0;
    return *passes && errno != ENOENT ? file_error(err, "write", data->path) : STATUS_OK;
}

/* An absent file may have a reader too, which would take our weights for its own. */
static enum status find_unshared(struct data_path *data, test_fn test, bool *found,
                                 struct error *err)
{
    *found = false;
    for (unsigned number = 0; number < NAMES_MAX && !*found; number++) {
        char reader[PATH_MAX] = "";
        set_number(data, number);
        if (test(data, found, err) || (*found && find_other_reader(data, reader, err)))
            return err->status;
        *found = *found && !*reader;
    }
    return STATUS_OK;
}

enum status data_path_choose(struct data_path *data, struct error *err)
{
    bool found;
    if (find_unshared(data, is_of_old_output, &found, err) ||
        (!found && find_unshared(data, is_absent, &found, err)))
        return err->status;
    if (!found)
        return error_set(err, STATUS_IO,
                         "the weights need a file, but %.200s.data and all up to %.200s are taken",
                         data->output, data->path);
    if (!data->number)
        return STATUS_OK;
    struct data_path usual;
    data_path_init(&usual, data->input, data->output);
    return find_other_reader(&usual, data->reader, err);
}

enum status data_path_claim(struct data_path *data, const char *name, struct error *err)
{
    bool is_free;
    errno = ENAMETOOLONG;
    if (!path_beside(data->output, name, data->path))
        return file_error(err, "write", name);
    if (is_of_old_output(data, &is_free, err) || (!is_free && is_absent(data, &is_free, err)) ||
        find_other_reader(data, data->reader, err))
        return err->status;
    if (is_free && !*data->reader && !path_same_entry(data->path, data->output))
        return STATUS_OK;
    return error_set(err, STATUS_IO, "will not put the weights in %.200s, which is %s%.200s",
                     data->path, *data->reader ? "needed by " : "another file", data->reader);
}

void data_path_explain(const struct data_path *data, FILE *stream)
{
    if (!data->number)
        return;
    fprintf(stream, "onnxfuse: the weights are in %s, since %s.data ", data->path, data->output);
    fputs(*data->reader ? "belongs to " : "did not belong to ", stream);
    text_print(stream, *data->reader ? data->reader : data->output);
    fputc('\n', stream);
}
