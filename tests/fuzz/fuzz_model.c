/* A model goes through the reader, the passes and the writer, and the result is read again. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/optimizer.h"
#include "server/job/job.h"
#include "server/options/presets.h"
#include "server/options/stored.h"
#include "server/report/block.h"
#include "server/report/inspection.h"
#include "server/report/report.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/statistics.h"

#define MEMORY_BYTES ((uint64_t)64 << 20)
#define LITTLE_MEMORY_BYTES ((uint64_t)512 << 10)
#define INTEGER_BYTES 4096
#define WEIGHT_NUMBERS 81920
#define PIECE_BYTES 40009 /* A prime, so that reads start and end within tiles. */

static uint64_t fired_passes;

/* The one data file that is at hand. */
struct data_file {
    const char *location;
    int fd;
};

static enum status open_data(void *context, const char *location, int *fd, struct error *err)
{
    const struct data_file *file = context;
    if (strcmp(location, file->location) != 0)
        return error_set(err, STATUS_MISSING_DATA, "there is no '%s'", location);
    *fd = file->fd;
    return STATUS_OK;
}

static enum status open_spill(void *context, int *fd, struct error *err)
{
    (void)context;
    (void)err;
    *fd = file_holding(NULL, 0);
    return STATUS_OK;
}

/* Small int64s, and then floats for the weights that are too large to be part of an input. */
static int sent_data(uint8_t choice)
{
    /* What most weights are multiplied by, and what a few are. */
    static const float factors[][2] = {{1, 1},      {0, 0},        {0, 1},       {1e-40F, 1e-40F},
                                       {1e-20F, 1}, {1, 1e6F},     {1e4F, 1e4F}, {1e29F, 1e29F},
                                       {1, 3e38F},  {1, INFINITY}, {1, NAN}};
    static int fds[COUNT_OF(factors)];
    size_t kind = choice % COUNT_OF(factors);
    if (!fds[kind]) {
        static struct {
            uint8_t bytes[INTEGER_BYTES];
            float numbers[WEIGHT_NUMBERS];
        } data;
        for (size_t i = 0; i < INTEGER_BYTES; i++)
            data.bytes[i] = i % 8 ? 0 : (uint8_t)(i / 8);
        for (size_t i = 0; i < WEIGHT_NUMBERS; i++)
            data.numbers[i] = ((float)(i * 37 % 101) / 64 - 0.75F) * factors[kind][i % 997 == 5];
        fds[kind] = file_holding(&data, sizeof data);
    }
    return fds[kind];
}

static void expect_json(json_t *json, const char *what)
{
    expect(json, "the %s cannot be said in JSON", what);
    json_decref(json);
}

static int written(const struct result *result, enum result_file file)
{
    uint64_t size = result_size(result, file);
    expect(size <= MEMORY_BYTES, "a small model has a result of %ju bytes", (uintmax_t)size);
    struct error err = {0};
    int fd = file_holding(NULL, 0);
    enum status status = size ? result_write(result, file, fd, &err) : STATUS_OK;
    expect(!status, "the result cannot be written: %s", err.message);
    expect(lseek(fd, 0, SEEK_END) == (off_t)size, "the result has another size than planned");
    return fd;
}

/* A weight is made in other tiles, or comes from another file, when it is read in pieces. */
static void expect_same_in_pieces(const struct result *result, enum result_file file, int fd)
{
    static char made[PIECE_BYTES], stored[PIECE_BYTES];
    struct error err = {0};
    ssize_t size;
    for (off_t at = 0; (size = pread(fd, stored, sizeof stored, at)) > 0; at += size) {
        enum status status = result_read(result, file, (uint64_t)at, made, (size_t)size, &err);
        expect(!status, "the result cannot be read: %s", err.message);
        expect(!memcmp(made, stored, (size_t)size), "the result depends on how it is read");
    }
}

static void read_again(const struct result *result, enum external_data mode)
{
    struct data_file data = {DEFAULT_DATA_NAME, written(result, RESULT_DATA)};
    struct request request = {.model_fd = written(result, RESULT_MODEL),
                              .options.external_data = mode,
                              .open_data = open_data,
                              .context = &data};
    expect_same_in_pieces(result, RESULT_MODEL, request.model_fd);
    expect_same_in_pieces(result, RESULT_DATA, data.fd);
    struct result *again = NULL;
    struct error err = {0};
    enum status status = optimize(&request, &again, &err);
    expect(!status, "the result is refused: %s", err.message);
    expect(result_report(again)->before.nodes == result_report(result)->after.nodes,
           "the result has other nodes than its report says");
    result_destroy(again);
    close(request.model_fd);
    close(data.fd);
}

static void try_optimize(const struct request *request)
{
    struct result *result = NULL;
    struct error err = {0};
    expect_fair(optimize(request, &result, &err), &err);
    if (!result)
        return;
    expect_json(report_to_json(result_report(result)), "report");
    expect_json(block_to_json(&result_report(result)->block), "block");
    for (size_t i = 0; i < pass_count(); i++)
        fired_passes |= result_report(result)->counters[i] ? PASS_BIT(i) : 0;
    read_again(result, request->options.external_data);
    result_destroy(result);
}

/* -1 if it would be too large. */
static int statistics_file(const struct probes *probes, uint8_t choice)
{
    static const float scales[] = {1, 0, 1e-42F, 1e-20F, 1e4F, 1e18F, 1e33F};
    if (probes->size_bytes > MEMORY_BYTES)
        return -1;
    float *numbers = calloc(probes->size_bytes / sizeof(float) + 1, sizeof(float));
    expect(numbers, "no memory");
    make_up_statistics(probes, scales[choice % COUNT_OF(scales)], numbers);
    int fd = file_holding(numbers, probes->size_bytes);
    free(numbers);
    return fd;
}

static void try_with_samples(struct request request, uint8_t choice)
{
    struct result *probing = NULL;
    struct error err = {0};
    request.probes = true;
    expect_fair(optimize(&request, &probing, &err), &err);
    if (!probing)
        return;
    const struct probes *probes = &result_report(probing)->probes;
    struct answers answers = {statistics_file(probes, choice), *probes};
    if (answers.fd >= 0) {
        request.probes = false;
        request.statistics = &answers;
        try_optimize(&request);
        close(answers.fd);
    }
    result_destroy(probing);
}

static void try_inspect(const struct request *request)
{
    struct result *result = NULL;
    struct error err = {0};
    expect_fair(inspect(request, &result, &err), &err);
    if (result)
        expect_json(inspection_to_json(result_inspection(result)), "inspection");
    result_destroy(result);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    struct error err = {0};
    expect(!presets_define_built_in(&err), "%s", err.message);
    return 0;
}

static bool read_options(const uint8_t *line, size_t size, struct options *options)
{
    json_t *json = json_loadb((const char *)line, size, 0, NULL);
    struct error err = {0};
    bool is_read = json_is_object(json) && !options_from_json(json, options, &err);
    json_decref(json);
    expect_fair(err.status, &err);
    expect(is_read || !is_reading_seeds(), "a seed's options are refused: %s", err.message);
    return is_read;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t start = model_start(data, size);
    struct head head;
    struct request request = {.open_data = open_data};
    if (!start || !read_options(data + sizeof head, start - sizeof head, &request.options))
        return 0;
    memcpy(&head, data, sizeof head);
    struct data_file sent = {"data", sent_data(head.weights)};
    request.context = &sent;
    request.model_fd = file_holding(data + start, size - start);
    request.limits.memory_bytes =
        head.switches & LITTLE_MEMORY ? LITTLE_MEMORY_BYTES : MEMORY_BYTES;
    request.options.checked = head.switches & CHECKED;
    request.open_spill = head.switches & SPILLS ? open_spill : NULL;
    request.writes_once = head.switches & WRITES_ONCE;
    if (wants_statistics(&request.options))
        try_with_samples(request, head.statistics);
    else
        try_optimize(&request);
    /* It shares most of its code with the above, so a part of the inputs is enough. */
    if (size % 4 == 0)
        try_inspect(&request);
    close(request.model_fd);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    if (have_seeds_just_ended()) {
        for (size_t i = 0; i < pass_count(); i++)
            expect(fired_passes & PASS_BIT(i), "%s rewrites no seed", pass_at(i)->name);
    }
    size_t mutated = mutate_input(data, size, max_size, seed);
    return mutated ? mutated : LLVMFuzzerMutate(data, size, max_size);
}
