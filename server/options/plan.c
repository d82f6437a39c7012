#include "server/options/plan.h"

#include <stdio.h>
#include <string.h>

#include "server/options/presets.h"
#include "server/options/value.h"

#define PRECISIONS "precisions:"
#define DIGITS "0123456789"
#define COUNT_DIGITS_MAX 9
#define HINT "; copy it whole from a report's \"tuning\""

static bool are_precisions(const char *runs)
{
    do {
        if (!precision_name(*runs++))
            return false;
        size_t digits = strspn(runs, DIGITS);
        if (digits > COUNT_DIGITS_MAX || (*runs == '0' && runs[1]))
            return false;
        runs += digits;
    } while (*runs);
    return true;
}

/* `at` is the word's place in the plan's text. */
static enum status read_word(const char *word, size_t at, struct tuning_plan *plan, json_t *passes,
                             struct error *err)
{
    if (strcmp(word, "calibrated") == 0)
        plan->is_calibrated = true;
    else if (strcmp(word, "attention:multi_head") == 0)
        plan->is_multi_head = true;
    else if (strncmp(word, PRECISIONS, strlen(PRECISIONS)) == 0 && !plan->precisions_at &&
             are_precisions(word + strlen(PRECISIONS)))
        plan->precisions_at = at + strlen(PRECISIONS);
    else if (strchr(word, ':'))
        return error_set(err, STATUS_INVALID_OPTION, "\"plan\" cannot hold \"%.64s\"" HINT, word);
    else if (json_array_append_new(passes, json_string_nocheck(word)) != 0)
        return error_no_memory(err);
    return STATUS_OK;
}

static enum status read_words(const json_t *words, struct tuning_plan *plan, json_t *passes,
                              struct error *err)
{
    size_t used = 0;
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        size_t at = used + (i > 0);
        if (at + strlen(word) >= sizeof plan->text)
            return error_set(err, STATUS_LIMIT, "\"plan\" is longer than %zu bytes",
                             sizeof plan->text - 1);
        used += (size_t)snprintf(plan->text + used, sizeof plan->text - used, "%s%s", i ? "," : "",
                                 word);
        if (read_word(word, at, plan, passes, err))
            return err->status;
    }
    return used ? STATUS_OK : error_set(err, STATUS_INVALID_OPTION, "\"plan\" is empty" HINT);
}

/* A search names the pass of each letter, so this plan has lost a part on its way. */
static enum status check_passes(const struct options *options, struct error *err)
{
    const struct tuning_plan *plan = &options->plan;
    for (const char *at = plan->text + plan->precisions_at;
         plan->precisions_at && *at && *at != ','; at++) {
        const char *pass = *at == 'w' ? "int8" : *at == 'f' ? NULL : precision_name(*at);
        if (pass && !(options->passes & PASS_BIT(pass_index(pass))))
            return error_set(err, STATUS_INVALID_OPTION,
                             "\"plan\" has the precision %c without its pass %s" HINT, *at, pass);
    }
    return STATUS_OK;
}

enum status plan_apply(const char *text, struct options *options, struct error *err)
{
    const struct option_info as_list = {
        .name = "plan", .type = OPTION_NAMES, .needs_an_item = true};
    json_t *words;
    if (option_value_from_text(&as_list, text, strlen(text), &words, err))
        return err->status;
    memset(&options->plan, 0, sizeof options->plan);
    json_t *passes = json_array();
    enum status status =
        passes ? read_words(words, &options->plan, passes, err) : error_no_memory(err);
    if (!status && passes_select(passes, options->target, &options->passes, err))
        status = error_at(err, "\"plan\"");
    json_decref(passes);
    json_decref(words);
    return status ? status : check_passes(options, err);
}
