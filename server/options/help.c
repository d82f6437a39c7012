#include "server/options/help.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "server/base/release.h"

PRINTF_LIKE(2) static void append(struct option_words *words, const char *format, ...)
{
    size_t used = strlen(words->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words->text + used, sizeof words->text - used, format, arguments);
    va_end(arguments);
}

static void append_choices(struct option_words *words, const struct option_info *option)
{
    bool takes_one = option->type == OPTION_CHOICE;
    const char *before = ": ";
    for (size_t i = 0; option_choice(option, i); i++) {
        if (!*option_choice(option, i))
            continue;
        bool is_last = !option_choice(option, i + 1);
        append(words, "%s%s%s", takes_one && is_last && *before == ',' ? " or " : before,
               option_choice(option, i), takes_one && i == 0 ? " (default)" : "");
        before = ", ";
    }
}

struct option_words option_summary(const struct option_info *option)
{
    struct option_words words = {""};
    append(&words, "%s", option->help);
    if (option->type == OPTION_INTEGER)
        append(&words, ": %.0f to %.0f", option->least, option->most);
    else if (option->type == OPTION_NUMBER)
        append(&words, ": above %g, at most %g", option->least, option->most);
    else if (option->type == OPTION_AMOUNT)
        append(&words, ": %g to %g", option->least, option->most);
    else if (option->type == OPTION_RELEASE)
        append(&words, ": %s (default) or later", release_name(OLDEST_RELEASE).text);
    else if (option->type == OPTION_FILE && option->choices)
        append(&words, ", or the word %s", option->choices[0]);
    else
        append_choices(&words, option);
    return words;
}

struct option_words option_details(const struct option_info *option)
{
    struct option_words words = {""};
    if (option->details)
        append(&words, "%s", option->details);
    if (option->needs)
        append(&words, "%sIt needs the pass %s%s.", *words.text ? " " : "",
               option_needs(option, "`").text,
               passes_quantize(option_needed_passes(option), TARGET_CPU) ? ", or else `max_drift`"
                                                                         : "");
    if (option->turns_on)
        append(&words, "%sIt turns `%s` on.", *words.text ? " " : "", option->turns_on);
    return words;
}

struct option_words option_needs(const struct option_info *option, const char *quote)
{
    struct option_words words = {""};
    for (const char *const *pass = option->needs; *pass; pass++)
        append(&words, "%s%s%s%s",
               pass == option->needs ? ""
               : pass[1]             ? ", "
                                     : " or ",
               quote, *pass, quote);
    return words;
}
