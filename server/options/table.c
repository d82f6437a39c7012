#include "server/options/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/release.h"
#include "server/options/presets.h"

static enum status apply_target(const json_t *value, struct options *options, struct error *err)
{
    options->target = TARGET_CPU;
    if (!value)
        return STATUS_OK;

    struct names names = {.kind = "target"};
    for (int target = 0; target < TARGET_COUNT; target++)
        names_add(&names, target_name((enum target)target));
    size_t index;
    if (names_find(&names, json_string_value(value), &index, err))
        return err->status;
    options->target = (enum target)index;
    return STATUS_OK;
}

static enum status apply_runtime(const json_t *value, struct options *options, struct error *err)
{
    if (!value)
        return STATUS_OK;
    const char *text = json_string_value(value);
    const char *rest = text;
    if (release_scan(&rest, &options->runtime) < 2 || *rest)
        return error_set(
            err, STATUS_INVALID_OPTION,
            "\"runtime\" must be a release of ONNX Runtime, such as 1.22 or 1.20.1, not \"%.64s\"",
            text);
    if (options->runtime < OLDEST_RELEASE)
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"runtime\" is %s, but results need ONNX Runtime %s or later",
                         release_name(options->runtime).text, release_name(OLDEST_RELEASE).text);
    return STATUS_OK;
}

static enum status apply_passes(const json_t *value, struct options *options, struct error *err)
{
    options->passes = pass_defaults(options->target);
    return value ? passes_select(value, options->target, &options->passes, err) : STATUS_OK;
}

/* It takes no "default", as no model has the operators of every default pass. */
static enum status apply_require(const json_t *value, struct options *options, struct error *err)
{
    struct names names = pass_names();
    for (size_t i = 0; i < json_array_size(value); i++) {
        size_t index;
        if (names_find(&names, json_string_value(json_array_get(value, i)), &index, err))
            return err->status;
        /* Selecting it unasked would let a gate change the result, even in a lossy way. */
        if (!(options->passes & PASS_BIT(index)))
            return error_set(
                err, STATUS_INVALID_OPTION,
                "pass \"%s\" is required but not selected for target %s; add it to \"passes\"",
                names.items[index], target_name(options->target));
        options->required |= PASS_BIT(index);
    }
    return STATUS_OK;
}

static enum status apply_assume(const json_t *value, struct options *options, struct error *err)
{
    struct names names = {.kind = "assumption"};
    for (int assumption = 0; assumption < ASSUMPTION_COUNT; assumption++)
        names_add(&names, assumption_name((enum assumption)assumption));
    for (size_t i = 0; i < json_array_size(value); i++) {
        size_t index;
        if (names_find(&names, json_string_value(json_array_get(value, i)), &index, err))
            return err->status;
        options->assumptions |= ASSUMPTION_BIT(index);
    }
    return STATUS_OK;
}

static enum status apply_external_data(const json_t *value, struct options *options,
                                       struct error *err)
{
    struct names names = {.kind = "external_data mode"};
    for (int mode = 0; mode < EXTERNAL_DATA_COUNT; mode++)
        names_add(&names, external_data_name((enum external_data)mode));
    size_t index = EXTERNAL_DATA_AUTO;
    if (value && names_find(&names, json_string_value(value), &index, err))
        return err->status;
    options->external_data = (enum external_data)index;
    return STATUS_OK;
}

static enum status apply_opset(const json_t *value, struct options *options, struct error *err)
{
    if (!value)
        return STATUS_OK;
    const char *text = json_string_value(value);
    char *end;
    options->opset = strtoll(text, &end, 10);
    if (*end || options->opset < OLDEST_RAISED_OPSET || options->opset > NEWEST_RAISED_OPSET)
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"opset\" must be a whole number from %d to %d, not \"%.64s\"",
                         OLDEST_RAISED_OPSET, NEWEST_RAISED_OPSET, text);
    return STATUS_OK;
}

static enum status apply_float16_keep(const json_t *value, struct options *options,
                                      struct error *err)
{
    if (json_array_size(value) && !(options->passes & PASS_BIT(pass_index("float16"))))
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"float16_keep\" needs the pass \"float16\"; add it to \"passes\"");
    size_t used = 0;
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *name = json_string_value(json_array_get(value, i));
        size_t size = strlen(name) + 1;
        /* A stored job keeps its options as JSON. */
        json_t *checked = json_string(name);
        bool is_text = checked != NULL;
        json_decref(checked);
        if (size == 1 || !is_text)
            return error_set(err, STATUS_INVALID_OPTION,
                             "item %zu of \"float16_keep\" is empty or not UTF-8", i + 1);
        if (used + size >= sizeof options->float16_keep)
            return error_set(err, STATUS_LIMIT, "\"float16_keep\" is longer than %d bytes",
                             KEEP_NAMES_BYTES - 2);
        memcpy(options->float16_keep + used, name, size);
        used += size;
    }
    return STATUS_OK;
}

static enum status apply_verify_tolerance(const json_t *value, struct options *options,
                                          struct error *err)
{
    if (!value)
        return STATUS_OK;
    const char *text = json_string_value(value);
    char *end;
    options->verify_tolerance = strtod(text, &end);
    if (*end || !isnormal(options->verify_tolerance) || options->verify_tolerance < 0 ||
        options->verify_tolerance > 1)
        return error_set(
            err, STATUS_INVALID_OPTION,
            "\"verify_tolerance\" must be a number above 0 and at most 1, not \"%.64s\"", text);
    options->verify = true;
    return STATUS_OK;
}

static enum status apply_verify_timing(const json_t *value, struct options *options,
                                       struct error *err)
{
    if (value &&
        switch_parse("verify_timing", json_string_value(value), &options->verify_timing, err))
        return err->status;
    options->verify |= options->verify_timing;
    return STATUS_OK;
}

/* The other options of verification turn it on, so that none of them is silently ignored. */
static enum status apply_verify(const json_t *value, struct options *options, struct error *err)
{
    bool is_implied = options->verify;
    if (value && switch_parse("verify", json_string_value(value), &options->verify, err))
        return err->status;
    if (is_implied && !options->verify)
        return error_set(
            err, STATUS_INVALID_OPTION,
            "\"verify\" is false, but verify_inputs, verify_tolerance or verify_timing is given");
    return STATUS_OK;
}

static const struct option_info table[] = {
    {"target", OPTION_WORD, "NAME", "where the result runs: cpu (default), cuda, rocm or onnx",
     apply_target},
    {"runtime", OPTION_RELEASE, "RELEASE", "the oldest ONNX Runtime that must run the result: 1.22",
     apply_runtime},
    {"passes", OPTION_LIST, "LIST",
     "passes or presets: \"gelu,cleanup\", \"default,-gelu\" or \"[]\"", apply_passes},
    {"opset", OPTION_SCALAR, "N", "first raise the model to this opset, at most 23", apply_opset},
    {"float16_keep", OPTION_LIST, "LIST", "operator types or node names that float16 leaves alone",
     apply_float16_keep},
    {"assume", OPTION_LIST, "LIST", "promises about the inputs: right_padding, batch_1",
     apply_assume},
    {"external_data", OPTION_WORD, "MODE",
     "auto (one file below 2 GiB), always, or keep (the input's files)", apply_external_data},
    {"require", OPTION_LIST, "LIST", "fail if one of these passes declines, or leaves no operator",
     apply_require},
    {"verify_tolerance", OPTION_SCALAR, "X",
     "the error allowed, relative to an output's largest value", apply_verify_tolerance},
    {"verify_timing", OPTION_SWITCH, "", "also time both models", apply_verify_timing},
    {"verify", OPTION_SWITCH, "", "run both models in ONNX Runtime, and fail if they differ",
     apply_verify},
};

size_t option_count(void)
{
    return COUNT_OF(table);
}

const struct option_info *option_at(size_t index)
{
    return &table[index];
}
