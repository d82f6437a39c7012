/* What a caller can ask of the core: a target and a set of passes from the catalogue. */
#ifndef OPTIMIZER_API_OPTIONS_H
#define OPTIMIZER_API_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "optimizer/api/plan.h"

enum target { TARGET_CPU, TARGET_CUDA, TARGET_ROCM, TARGET_ONNX, TARGET_COUNT };

const char *target_name(enum target target);

/* A set of passes is a uint64_t in which bit i stands for pass_at(i). */
#define PASS_COUNT_MAX 64
#define PASS_BIT(index) (UINT64_C(1) << (index))
#define TARGET_BIT(target) (1U << (target))

struct pass_info {
    const char *name;
    const char *summary;
    bool lossy;
    bool quantizes;
    bool is_tuned;       /* Its worth depends on the runtime, so a search tries both ways. */
    unsigned usable_on;  /* TARGET_BITs */
    unsigned default_on; /* TARGET_BITs */
    /* The operators that hold its result, named as in a census, with spaces between. NULL if it
     * only removes or rearranges. */
    const char *operators;
};

/* The catalogue, in the order in which passes run. */
size_t pass_count(void);
const struct pass_info *pass_at(size_t index);
size_t pass_index(const char *name); /* pass_count() if there is none. */
uint64_t pass_defaults(enum target target);
uint64_t quantizing_passes(enum target target);
bool passes_quantize(uint64_t set, enum target target);

/* Promises about a model's inputs, which allow faster operators. */
enum assumption {
    ASSUME_RIGHT_PADDING, /* Each row of a mask covers every key, and is ones and then zeros. */
    ASSUME_BATCH_1,
    ASSUME_PADDING_UNREAD, /* The caller ignores the outputs at padded tokens. */
    ASSUMPTION_COUNT
};

#define ASSUMPTION_BIT(assumption) (1U << (assumption))

/* These also promise at least one token. */
#define TOKEN_ASSUMPTIONS (ASSUMPTION_BIT(ASSUME_RIGHT_PADDING) | ASSUMPTION_BIT(ASSUME_BATCH_1))

const char *assumption_name(enum assumption assumption);

/* Where the result keeps its weights. */
enum external_data {
    EXTERNAL_DATA_AUTO,   /* In the model if that stays below 2 GiB, else as for ALWAYS. */
    EXTERNAL_DATA_ALWAYS, /* In one new data file. */
    EXTERNAL_DATA_KEEP,   /* In the input's data files, which need not be at hand. */
    EXTERNAL_DATA_COUNT
};

const char *external_data_name(enum external_data mode);

/* The column that each [batch, sequence, width] output keeps. */
enum kept_token { TOKEN_ALL, TOKEN_FIRST, TOKEN_LAST, TOKEN_COUNT };

const char *token_name(enum kept_token token); /* Empty for TOKEN_ALL. */

/* What the precision passes' probes are answered from. */
enum samples { SAMPLES_NONE, SAMPLES_GIVEN, SAMPLES_GENERATED };

enum drift_measure { DRIFT_RELATIVE, DRIFT_COSINE, DRIFT_KL };

/* For a number of which 0 is a value like any other. */
struct amount {
    double value;
    bool is_set;
};

/* A release of ONNX Runtime as one number, which grows with it. */
#define RELEASE(major, minor, patch) ((major)*1000000U + (minor)*1000U + (patch))
#define RELEASE_MAJOR(release) ((release) / 1000000U)
#define RELEASE_MINOR(release) ((release) / 1000U % 1000U)
#define RELEASE_PATCH(release) ((release) % 1000U)
#define OLDEST_RELEASE RELEASE(1, 17, 0)

#define OLDEST_RAISED_OPSET 11
#define NEWEST_RAISED_OPSET 23
#define KEEP_NAMES_BYTES 4096

/* What a client may set has a row in server/options/table.c, which says how it is written. */
struct options {
    /* Operator types and node names that float16 leaves alone. Each ends with a NUL, and an empty
     * one ends the list. */
    char float16_keep[KEEP_NAMES_BYTES];
    char quantize_keep[KEEP_NAMES_BYTES]; /* The same for the passes that quantize. */
    char outputs[KEEP_NAMES_BYTES];       /* Those to keep, as such a list. Empty for all. */
    char shapes[KEEP_NAMES_BYTES]; /* Such a list of items like batch=1 and pixels=1x3x224x224. */
    struct tuning_plan plan;
    enum kept_token token;
    int64_t opset; /* To raise the model to; 0 to keep its own. */
    enum external_data external_data;
    enum target target;
    unsigned assumptions;
    unsigned runtime; /* The oldest RELEASE that must run the result; 0 if the caller named none. */
    bool float16_io;  /* float16 may change the types of the inputs and outputs too. */
    bool checked;     /* Write nothing that onnx.checker refuses. No client sets this. */
    uint64_t passes;
    uint64_t required; /* Among `passes`. The caller judges the report by it. */
    /* These too are the caller's to act on. */
    char data_name[128]; /* A * stands for the model's file name. Empty for the default. */
    bool folder;
    struct amount max_drift;
    uint64_t barred; /* The passes that `passes` subtracts, which a search must not add. */
    enum drift_measure drift;
    enum samples samples;
    bool verify, verify_timing;
    double verify_tolerance; /* 0 for the default. */
};

static inline bool options_change_interface(const struct options *options)
{
    return *options->outputs || *options->shapes || options->token;
}

#endif
