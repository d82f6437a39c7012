/* A model goes through the reader, the passes and the writer, and the result is read again. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/optimizer.h"
#include "server/report/block.h"
#include "server/report/inspection.h"
#include "server/report/report.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/mutation.h"

#define MEMORY_BYTES ((uint64_t)64 << 20)
#define LITTLE_MEMORY_BYTES ((uint64_t)512 << 10)
#define INTEGER_BYTES 4096
#define WEIGHT_NUMBERS 81920
#define WITHOUT_DEFAULTS ASSUMPTION_BIT(ASSUMPTION_COUNT)
#define LITTLE_MEMORY (WITHOUT_DEFAULTS << 1)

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

/* Small int64s, and then floats for the weights that are too large to be part of an input. */
static int sent_data(void)
{
    static int fd = -1;
    if (fd < 0) {
        static struct {
            uint8_t bytes[INTEGER_BYTES];
            float numbers[WEIGHT_NUMBERS];
        } data;
        for (size_t i = 0; i < INTEGER_BYTES; i++)
            data.bytes[i] = i % 8 ? 0 : (uint8_t)(i / 8);
        for (size_t i = 0; i < WEIGHT_NUMBERS; i++)
            data.numbers[i] = (float)(i * 37 % 101) / 64 - 0.75F;
        fd = file_holding(&data, sizeof data);
    }
    return fd;
}

/* The bytes past every opset choose among these, with names that many seeds have. */
static void choose_interface(uint8_t choice, struct options *options)
{
    static const char *const sizes[] = {"",        "B=2",     "S=0",     "x=2x3",
                                        "x=2x5x8", "x=1x1x4", "batch=2", "input_ids=2x9"};
    if (choice < INTERFACE_CHOICES)
        return;
    snprintf(options->shapes, sizeof options->shapes, "%s", sizes[choice % COUNT_OF(sizes)]);
    snprintf(options->outputs, sizeof options->outputs, "%s", choice & 8 ? "y" : "");
    options->token = (choice >> 4) % TOKEN_COUNT;
}

/* Zeros are the defaults. */
/* Two letters, and a third for all other sites. */
static void choose_plan(uint8_t choice, struct options *options)
{
    static const char letters[] = "ftwbns";
    size_t count = strlen(letters);
    snprintf(options->plan.text, sizeof options->plan.text, ":%c%c%c0", letters[choice % count],
             letters[choice / count % count], letters[choice / count / count % count]);
    options->plan.precisions_at = 1;
    options->plan.is_multi_head = choice % 5 == 0;
}

static struct options options_from(const uint8_t choices[CHOICE_BYTES])
{
    struct options options = {.target = choices[0] % TARGET_COUNT,
                              .assumptions = choices[2] % ASSUMPTION_BIT(ASSUMPTION_COUNT),
                              .external_data = choices[3] % EXTERNAL_DATA_COUNT};
    if (choices[1] >= OLDEST_RAISED_OPSET && choices[1] <= NEWEST_RAISED_OPSET)
        options.opset = choices[1];
    options.passes = choices[2] & WITHOUT_DEFAULTS ? 0 : pass_defaults(options.target);
    for (size_t i = 0; i < pass_count(); i++)
        if (choices[4 + i / 8] >> i % 8 & 1)
            options.passes ^= PASS_BIT(i);
    choose_interface(choices[1], &options);
    if (choices[3] >= UINT8_MAX / 2)
        choose_plan(choices[0], &options);
    return options;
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

static void read_again(const struct result *result, enum external_data mode)
{
    struct data_file data = {DEFAULT_DATA_NAME, written(result, RESULT_DATA)};
    struct request request = {.model_fd = written(result, RESULT_MODEL),
                              .options.external_data = mode,
                              .open_data = open_data,
                              .context = &data};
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
    read_again(result, request->options.external_data);
    result_destroy(result);
}

/* The channels differ in size, so that they are smoothed. */
static void answer(const struct probe *probe, float *numbers)
{
    size_t channels = (size_t)probe->channels;
    *numbers++ = 1;
    if (probe->kind == PROBE_RANGE || probe->kind == PROBE_CLIP) {
        numbers[0] = -1;
        numbers[1] = probe->offset % 5 ? 3 : 1e5F;
    }
    for (size_t i = 0; i < channels; i++) {
        float size = i % 16 ? 1 : 20;
        if (probe->kind == PROBE_MOMENTS) {
            numbers[i * channels + channels - 1] = 0.01F;
            numbers[i * channels + i] = 1 / size;
        } else {
            numbers[i] = -size;
            numbers[channels + i] = numbers[2 * channels + i] = size;
        }
    }
}

/* A file such as samples would give, with some values unseen. -1 if it would be too large. */
static int made_up_statistics(const struct probes *probes)
{
    int fd = -1;
    if (probes->size_bytes <= MEMORY_BYTES) {
        float *numbers = calloc(probes->size_bytes / sizeof(float) + 1, sizeof(float));
        expect(numbers, "no memory");
        for (size_t i = 0; i < probes->count; i++)
            if (i % 11 != 10)
                answer(&probes->items[i], numbers + probes->items[i].offset / sizeof(float));
        fd = file_holding(numbers, probes->size_bytes);
        free(numbers);
    }
    return fd;
}

/* The pass that needs samples brings them for the others too. */
static void try_with_samples(struct request request)
{
    struct result *probing = NULL;
    struct error err = {0};
    request.probes = true;
    expect_fair(optimize(&request, &probing, &err), &err);
    if (!probing)
        return;
    const struct probes *probes = &result_report(probing)->probes;
    struct answers answers = {made_up_statistics(probes), *probes};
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < CHOICE_BYTES)
        return 0;
    struct data_file sent = {"data", sent_data()};
    struct request request = {.model_fd = file_holding(data + CHOICE_BYTES, size - CHOICE_BYTES),
                              .options = options_from(data),
                              .limits.memory_bytes =
                                  data[2] & LITTLE_MEMORY ? LITTLE_MEMORY_BYTES : MEMORY_BYTES,
                              .open_data = open_data,
                              .context = &sent};
    if (request.options.passes & PASS_BIT(pass_index("int8_static")))
        try_with_samples(request);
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
    size_t mutated = mutate_input(data, size, max_size, seed);
    return mutated ? mutated : LLVMFuzzerMutate(data, size, max_size);
}
