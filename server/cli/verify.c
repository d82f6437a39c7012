/* onnxfuse verify: whether two model files compute the same function. */
#include <stdlib.h>
#include <string.h>

#include "server/base/json_print.h"
#include "server/cli/args.h"
#include "server/cli/command.h"
#include "server/cli/findings.h"
#include "server/cli/input.h"
#include "server/cli/local_verifier.h"
#include "server/cli/option_flags.h"
#include "server/runtime/inputs.h"
#include "server/runtime/worker.h"

#define SYNOPSIS "verify A B [OPTIONS]"

struct verify_args {
    const char *models[2];
    size_t model_count;
    const char *inputs;
    bool as_json;
    struct option_flags flags;
    struct options options;
};

static enum status wrong_model_count(struct error *err)
{
    return error_set(err, STATUS_INVALID_OPTION,
                     "verify takes two models; usage: onnxfuse " SYNOPSIS);
}

static enum status take_argument(void *context, const char *flag, const char *value,
                                 struct error *err)
{
    struct verify_args *parsed = context;
    if (!flag && parsed->model_count == COUNT_OF(parsed->models))
        return wrong_model_count(err);
    if (!flag) {
        parsed->models[parsed->model_count++] = value;
    } else if (strcmp(flag, "json") == 0) {
        parsed->as_json = true;
    } else {
        return option_flags_take(&parsed->flags, flag, value, err);
    }
    return STATUS_OK;
}

static struct names flag_names(void)
{
    struct names flags = {.kind = "option", .are_flags = true, .items = {"json"}, .count = 1};
    option_flags_add(&flags, PLACE_VERIFY);
    return flags;
}

static enum status parse(char **args, struct verify_args *parsed, struct error *err)
{
    struct names flags = flag_names();
    enum status status = args_parse(args, &flags, take_argument, parsed, err);
    parsed->flags.parser.only_compares = true;
    if (!status)
        status = option_parser_finish(&parsed->flags.parser, &parsed->options, err);
    parsed->inputs = option_flags_path(&parsed->flags, "verify_inputs");
    option_parser_fini(&parsed->flags.parser);
    if (!status && parsed->model_count < COUNT_OF(parsed->models))
        return wrong_model_count(err);
    return status;
}

static enum status compare(const struct verify_args *args, int inputs_fd,
                           struct local_verifier *local, json_t **verification, struct error *err)
{
    struct worker worker = {.verifier = &local->verifier, .options = &args->options};
    struct comparison comparison = {.is_exact = true,
                                    .tolerance = args->options.verify_tolerance,
                                    .is_timed = args->options.verify_timing};
    if (placed_model_at(args->models[0], &worker.original, err) ||
        placed_model_at(args->models[1], &comparison.result, err) ||
        local_verifier_start(local, err))
        return err->status;
    comparison.by_drift = comparison.result.quantization && !worker.original.quantization;
    worker.watch = verifier_watch(&local->verifier, NULL, -1);
    if (worker_begin(&worker, inputs_fd, err))
        return err->status;
    enum status status = worker_compare(&worker, &comparison, verification, err);
    worker_end(&worker);
    return status;
}

static enum status print(json_t *verification, bool as_json, struct error *err)
{
    if (as_json) {
        size_t size;
        char *text = json_print_take(json_incref(verification), &size);
        if (!text)
            return error_no_memory(err);
        fwrite(text, 1, size, stdout);
        free(text);
    } else {
        findings_print_table(stdout, verification);
        findings_print_verdict(stdout, verification);
    }
    return fflush(stdout) || ferror(stdout) ? error_from_errno(err, "write to standard output")
                                            : STATUS_OK;
}

static enum outcome conclude(enum verdict verdict, struct error *err)
{
    if (verdict == VERDICT_VERIFIED)
        return OUTCOME_DONE;
    bool differ = verdict == VERDICT_MISMATCH;
    error_set(err, STATUS_MISMATCH, "the models %s", differ ? "differ" : "could not be compared");
    return differ ? OUTCOME_FAILED : OUTCOME_UNDECIDED;
}

static enum outcome verify(const struct verify_args *args, struct local_verifier *local,
                           struct error *err)
{
    int inputs_fd = -1;
    json_t *verification = NULL;
    bool has_failed = (args->inputs && (input_open(args->inputs, &inputs_fd, err) ||
                                        inputs_check("verify_inputs", inputs_fd, err))) ||
                      compare(args, inputs_fd, local, &verification, err) ||
                      print(verification, args->as_json, err);
    enum outcome outcome = has_failed ? OUTCOME_UNDECIDED : conclude(verdict_of(verification), err);
    json_decref(verification);
    if (inputs_fd >= 0)
        close(inputs_fd);
    return outcome;
}

static enum outcome run(char **args, struct error *err)
{
    struct local_verifier local;
    struct verify_args parsed = {0};
    enum outcome outcome = local_verifier_init(&local, args, err) || parse(args, &parsed, err)
                               ? OUTCOME_WRONG_USAGE
                               : verify(&parsed, &local, err);
    local_verifier_fini(&local);
    return outcome;
}

static void print_flags(void)
{
    flag_print("--json", "print JSON, as in a report's \"verification\"");
    option_flags_print(PLACE_VERIFY);
    flag_print("--verify-python PATH", "a Python that has onnxruntime, onnx and numpy");
    flag_print("--config FILE", "takes the verify_* keys from a configuration file");
    puts("\nA is the reference. The exit status is 0 if B is verified, 1 for a mismatch,\n"
         "and 3 if the models could not be compared.");
}

const struct command command_verify = {
    .name = "verify",
    .synopsis = SYNOPSIS,
    .summary = "Run two models in ONNX Runtime and compare their outputs.",
    .print_flags = print_flags,
    .flag_names = flag_names,
    .run = run,
};
