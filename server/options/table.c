#include "server/options/table.h"

#include <string.h>

/* Does not compile unless the member has the C type that the option's type writes. */
#define MEMBER(option_type, c_type, member)                                                        \
    .type = (option_type), .size = sizeof(((struct options *)0)->member),                          \
    .offset = _Generic(((struct options *)0)->member, c_type /* NOLINT(*-macro-parentheses) */     \
                       : offsetof(struct options, member))

#define SWITCH(member) MEMBER(OPTION_SWITCH, bool, member)
#define INTEGER(member) MEMBER(OPTION_INTEGER, int64_t, member)
#define NUMBER(member) MEMBER(OPTION_NUMBER, double, member)
#define AMOUNT(member) MEMBER(OPTION_AMOUNT, struct amount, member)
#define PLAN(member) MEMBER(OPTION_PLAN, struct tuning_plan, member)
#define A_RELEASE(member) MEMBER(OPTION_RELEASE, unsigned, member)
#define TEXT(member) MEMBER(OPTION_TEXT, char *, member)
#define CHOICE(member) MEMBER(OPTION_CHOICE, unsigned, member)
#define CHOICES(member) MEMBER(OPTION_CHOICES, unsigned, member)
#define NAMES(member) MEMBER(OPTION_NAMES, char *, member)
#define SIZES(member) MEMBER(OPTION_SIZES, char *, member)
#define PASSES(member) MEMBER(OPTION_PASSES, uint64_t, member)
#define SELECTED(member) MEMBER(OPTION_SELECTED, uint64_t, member)
#define FILE_OR(member) MEMBER(OPTION_FILE, unsigned, member)
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define QUANTIZING_PASSES "int8", "int8_weights", "int4_weights", "int8_static"

static const char *target_at(size_t index)
{
    return index < TARGET_COUNT ? target_name((enum target)index) : NULL;
}

static const char *assumption_at(size_t index)
{
    return index < ASSUMPTION_COUNT ? assumption_name((enum assumption)index) : NULL;
}

static const char *external_data_at(size_t index)
{
    return index < EXTERNAL_DATA_COUNT ? external_data_name((enum external_data)index) : NULL;
}

static const char *token_at(size_t index)
{
    return index < TOKEN_COUNT ? token_name((enum kept_token)index) : NULL;
}

/* Rows are read and stored in this order. Those that name passes come after `passes`. */
static const struct option_info table[] = {
    {"target", CHOICE(target), .choice_name = target_at, .is_always_stored = true,
     .is_for_verify = true, .help = "where the model runs",
     .details = "`onnx` is for any runtime, with standard operators only. The others are "
                "providers of ONNX Runtime."},
    {"passes", PASSES(passes), .is_always_stored = true, .help = "the passes or presets to run",
     .details = "`default` stands for the target's default set, `-name` removes a pass, and `[]` "
                "runs none.",
     .example = "default,-gelu"},
    {"max_drift", AMOUNT(max_drift), .most = 100, .is_for_presets = true,
     .help = "search for the fastest result within this drift",
     .details = "The search may use every quantizing pass that `passes` does not subtract, and 0 "
                "allows exact choices only. It measures on `samples`, and takes minutes.",
     .example = "0.001"},
    {"drift", CHOICE(drift), .choices = WORDS("relative", "cosine", "kl"), .is_for_presets = true,
     .noun = "measure of drift", .help = "what max_drift limits",
     .details = "`cosine` suits embeddings, and `kl` logits."},
    {"plan", PLAN(plan), .help = "a candidate from a report's tuning, to make with no search",
     .details = "It stands in for `passes`. Send the search's other options again, and its "
                "`samples` if the plan says `calibrated`.",
     .example = "default,-unpad"},
    {"assume", CHOICES(assumptions), .choice_name = assumption_at, .is_always_stored = true,
     .is_for_verify = true, .noun = "assumption", .help = "promises about the inputs",
     .details = "They allow faster operators.", .example = "right_padding,batch_1"},
    {"external_data", CHOICE(external_data), .choice_name = external_data_at,
     .is_always_stored = true, .noun = "external_data mode", .placeholder = "MODE",
     .help = "where the weights go",
     .details = "`auto` gives one file below 2 GiB, and a data file from there on. `keep` refers "
                "to the input's data files, which need not be at hand."},
    {"data_name", TEXT(data_name), .placeholder = "NAME",
     .help = "what the result calls its data file",
     .details = "A `*` stands for the model's file name.", .example = "*_data"},
    {"folder", SWITCH(folder), .help = "give back the whole folder, even if it has only one model",
     .details =
         "A folder with several always comes back whole, and so does one on the command line."},
    {"require", SELECTED(required), .is_always_stored = true,
     .help = "selected passes that must succeed",
     .details = "The job fails if one of them declines anything, or leaves none of its operators.",
     .example = "gelu,layer_norm"},
    {"runtime", A_RELEASE(runtime), .help = "the oldest ONNX Runtime that must run the result",
     .details = "A later one allows faster forms. `1.22` is 1.22.0.", .example = "1.22"},
    {"opset", INTEGER(opset), .least = OLDEST_RAISED_OPSET, .most = NEWEST_RAISED_OPSET,
     .help = "first raise the model to this opset"},
    {"outputs", NAMES(outputs), .needs_an_item = true, .is_for_verify = true,
     .help = "the outputs to keep",
     .details = "The others go, with all that only they need. Every input stays.",
     .example = "logits"},
    {"token", CHOICE(token), .choice_name = token_at, .is_for_verify = true,
     .help = "the one token that outputs keep",
     .details = "Each `[batch, sequence, width]` output keeps that column alone, with length 1, so "
                "pad on the left for `last`. Caches stay whole."},
    {"shapes", SIZES(shapes), .is_for_verify = true,
     .help = "sizes to fix, by a dim's name or an input's",
     .details = "An input takes all of its sizes, as in `pixels=1x3x224x224`.",
     .example = "batch=1,sequence=128"},
    {"float16_keep", NAMES(float16_keep), .needs = WORDS("float16"),
     .help = "operator types or node names that stay in float32",
     .details = "`*` stands for any text.", .example = "Softmax,/head/Gemm"},
    {"float16_io", SWITCH(float16_io), .needs = WORDS("float16"), .is_for_verify = true,
     .help = "make the float inputs and outputs float16 too",
     .details = "That includes caches, so a decoder converts nothing between its steps."},
    {"samples", FILE_OR(samples), .choices = WORDS("generated"),
     .needs = WORDS(QUANTIZING_PASSES, "float16"), .needed_by = "int8_static",
     .help = "an .npz file of real inputs",
     .details = "The model runs on them in ONNX Runtime, so that fewer bits lose less."},
    {"quantize_keep", NAMES(quantize_keep), .needs = WORDS(QUANTIZING_PASSES),
     .help = "operator types or node names that are not quantized",
     .details = "`*` stands for any text.", .example = "Gather,*/lm_head/*"},
    {"verify", SWITCH(verify), .help = "run both models in ONNX Runtime, and fail if they differ"},
    {"verify_inputs", .type = OPTION_FILE, .turns_on = "verify", .is_for_verify = true,
     .help = "an .npz file of inputs, in place of generated ones"},
    {"verify_tolerance", NUMBER(verify_tolerance), .most = 1, .turns_on = "verify",
     .is_for_verify = true, .help = "the relative error allowed, or after quantizing the drift",
     .details = "The error is relative to an output's largest value: by default 1e-4, or 1e-2 "
                "after a lossy pass or with 16-bit floats. A quantized result is judged by its "
                "relative drift: by default 0.1 with 8-bit weights, 0.25 with 8-bit activations "
                "too, and 0.5 with 4-bit weights."},
    {"verify_timing", SWITCH(verify_timing), .turns_on = "verify", .is_for_verify = true,
     .help = "also time both models, with the runtime's optimizations on"},
    {"model_url", .type = OPTION_URL, .help = "where to fetch the model, in place of an upload",
     .details = "An http or https URL whose origin is in `allowed_origins`."},
    {"callback_url", .type = OPTION_URL, .help = "where to report the job's end",
     .details = "An http or https URL whose origin is in `allowed_origins`."},
};

_Static_assert(COUNT_OF(table) <= OPTIONS_MAX, "raise OPTIONS_MAX");

size_t option_count(void)
{
    return COUNT_OF(table);
}

const struct option_info *option_at(size_t index)
{
    return &table[index];
}

size_t option_index(const char *name)
{
    size_t row = 0;
    while (row < COUNT_OF(table) && strcmp(table[row].name, name) != 0)
        row++;
    return row;
}

const char *option_choice(const struct option_info *option, size_t index)
{
    if (option->choice_name)
        return option->choice_name(index);
    return option->choices ? option->choices[index] : NULL;
}

uint64_t option_needed_passes(const struct option_info *option)
{
    uint64_t passes = 0;
    for (const char *const *pass = option->needs; *pass; pass++)
        passes |= PASS_BIT(pass_index(*pass));
    return passes;
}

bool option_is_taken(const struct option_info *option, enum option_place place)
{
    if (place == PLACE_VERIFY)
        return option->is_for_verify;
    if (option->type == OPTION_URL)
        return place == PLACE_QUERY || place == PLACE_FORM;
    return option->type != OPTION_FILE || option->choices || place == PLACE_FORM ||
           place == PLACE_OPTIMIZE;
}

void option_names_add(struct names *names, enum option_place place)
{
    for (size_t row = 0; row < COUNT_OF(table); row++) {
        if (option_is_taken(&table[row], place))
            names_add(names, table[row].name);
    }
}
