#include "server/report/require.h"

#include <stdio.h>
#include <string.h>

static bool census_has(const struct census *census, const char *name, size_t length)
{
    for (size_t i = 0; i < census->op_kinds; i++) {
        if (strncmp(census->ops[i].name, name, length) == 0 && !census->ops[i].name[length])
            return true;
    }
    return false;
}

static bool census_has_any(const struct census *census, const char *names)
{
    while (*names) {
        size_t length = strcspn(names, " ");
        if (census_has(census, names, length))
            return true;
        names += length + strspn(names + length, " ");
    }
    return false;
}

static const struct decline *first_decline(const struct report *report, size_t pass)
{
    for (size_t i = 0; i < report->decline_count; i++) {
        /* What was not asked for, or would gain nothing, is no shortfall. */
        enum why code = report->declines[i].code;
        if (report->declines[i].pass == pass && code != WHY_KEPT && code != WHY_NO_GAIN)
            return &report->declines[i];
    }
    return NULL;
}

enum shortfall require_shortfall(const struct report *report, size_t pass)
{
    if (!(report->options.required & PASS_BIT(pass)))
        return SHORTFALL_NONE;
    if (first_decline(report, pass))
        return SHORTFALL_DECLINED;
    const char *operators = pass_at(pass)->operators;
    return !operators || census_has_any(&report->after, operators) ? SHORTFALL_NONE
                                                                   : SHORTFALL_NO_OPERATOR;
}

static enum status explain(const struct report *report, size_t pass, struct error *err)
{
    const struct pass_info *info = pass_at(pass);
    const struct decline *decline = first_decline(report, pass);
    if (decline)
        return error_set(err, STATUS_REQUIREMENT, "required pass \"%s\" declined%s%.120s: %.200s",
                         info->name, *decline->node ? " at " : "", decline->node, decline->message);
    return error_set(err, STATUS_REQUIREMENT,
                     "required pass \"%s\" left none of its operators in the result (%s)",
                     info->name, info->operators);
}

enum status require_check(const struct report *report, struct error *err)
{
    size_t unmet = 0;
    for (size_t pass = 0; pass < pass_count(); pass++) {
        if (require_shortfall(report, pass) == SHORTFALL_NONE)
            continue;
        if (unmet++ == 0) {
            explain(report, pass, err);
            continue;
        }
        size_t used = strlen(err->message);
        snprintf(err->message + used, sizeof err->message - used, "%s%s",
                 unmet == 2 ? "; also unmet: " : ", ", pass_at(pass)->name);
    }
    return unmet ? STATUS_REQUIREMENT : STATUS_OK;
}
