#include "server/cli/args.h"

#include <stdio.h>
#include <string.h>

static bool is_flag(const char *arg)
{
    return arg[0] == '-' && arg[1] != '\0';
}

static enum status find_flag(const char *arg, const struct names *flags, size_t *index,
                             struct error *err)
{
    if (strcmp(arg, "-o") == 0)
        arg = "--output";
    if (strcmp(arg, "-q") == 0)
        arg = "--quiet";
    if (arg[1] != '-')
        return error_set(err, STATUS_INVALID_OPTION, "unknown option \"%.64s\"", arg);
    char typed[80];
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(arg + 2, "="), arg + 2);
    return names_find(flags, typed, index, err);
}

/* Moves `args` on if the value is an argument of its own. "-gelu" is a value, "--target" is not. */
static const char *flag_value(char ***args)
{
    const char *equals = strchr(**args, '=');
    if (equals)
        return equals + 1;
    const char *next = (*args)[1];
    if (!next || strncmp(next, "--", 2) == 0)
        return NULL;
    ++*args;
    return next;
}

static enum status read_flag(char ***args, const struct names *flags, const char **flag,
                             const char **value, struct error *err)
{
    const char *typed = **args;
    size_t index = 0;
    if (find_flag(typed, flags, &index, err))
        return err->status;
    bool is_switch = index < flags->switch_count;
    *flag = flags->items[index];
    *value = is_switch ? NULL : flag_value(args);
    if (is_switch && strchr(typed, '='))
        return error_set(err, STATUS_INVALID_OPTION, "%.*s takes no value",
                         (int)strcspn(typed, "="), typed);
    if (!is_switch && !*value)
        return error_set(err, STATUS_INVALID_OPTION, "%s needs a value", typed);
    return STATUS_OK;
}

enum status args_parse(char **args, const struct names *flags, argument_fn take, void *context,
                       struct error *err)
{
    bool flags_ended = false;
    for (; *args; args++) {
        const char *flag = NULL;
        const char *value = *args;
        if (!flags_ended && strcmp(*args, "--") == 0) {
            flags_ended = true;
            continue;
        }
        if (!flags_ended && is_flag(*args) && read_flag(&args, flags, &flag, &value, err))
            return err->status;
        if (take(context, flag, value, err))
            return err->status;
    }
    return STATUS_OK;
}

static bool is_named(const char *arg, const char *name)
{
    size_t length = strlen(name);
    return strncmp(arg, "--", 2) == 0 && strncmp(arg + 2, name, length) == 0 &&
           (arg[2 + length] == '\0' || arg[2 + length] == '=');
}

enum status args_extract(char **args, const char *name, const char **value, struct error *err)
{
    char **kept = args;
    bool flags_ended = false;
    for (*value = NULL; *args; args++) {
        flags_ended |= strcmp(*args, "--") == 0;
        if (flags_ended || !is_named(*args, name)) {
            *kept++ = *args;
            continue;
        }
        if (*value)
            return error_set(err, STATUS_INVALID_OPTION, "--%s is given twice", name);
        *value = flag_value(&args);
        if (!*value || !**value)
            return error_set(err, STATUS_INVALID_OPTION, "--%s needs a value", name);
    }
    *kept = NULL;
    return STATUS_OK;
}

bool args_have(char **args, const char *flag)
{
    for (; *args && strcmp(*args, "--") != 0; args++) {
        if (strcmp(*args, flag) == 0)
            return true;
    }
    return false;
}

bool args_ask_for_help(char **args)
{
    return args_have(args, "--help") || args_have(args, "-h");
}
