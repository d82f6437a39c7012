/* onnxfuse completion: the line that sets a shell up, and the words that the shell then asks for.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/cli/command.h"
#include "server/options/presets.h"

#define LINE_BYTES 4096
#define ASK "onnxfuse completion --words"
#define FOR_BASH "complete -o default -C '" ASK "' onnxfuse"

static const char *const scripts[] = {
    FOR_BASH,
    "autoload -U +X bashcompinit && bashcompinit && " FOR_BASH,
    "complete -c onnxfuse -a '(env COMP_LINE=(commandline -cp) " ASK ")'",
};

static struct names shells(void)
{
    return (struct names){.kind = "shell", .items = {"bash", "zsh", "fish"}, .count = 3};
}

/* Empty where the value is a path or a number, for which the shell offers files. */
static struct names values_of(const char *flag)
{
    struct names values = {0};
    struct names options = {0};
    size_t index = 0;
    option_names_add(&options, PLACE_OPTIMIZE);
    if (names_nearest(&options, flag, &index) != 0)
        return values;
    const struct option_info *option = option_at(option_index(options.items[index]));
    if (option->type == OPTION_PASSES)
        return pass_list_names();
    if (option->type == OPTION_SELECTED)
        return pass_names();
    for (size_t i = 0; option->type != OPTION_FILE && option_choice(option, i); i++)
        if (*option_choice(option, i))
            names_add(&values, option_choice(option, i));
    return values;
}

static struct names candidates(const char *name, const char *previous, const char *word)
{
    struct names commands = command_names();
    size_t index = 0;
    if (!name)
        return commands;
    if (names_nearest(&commands, name, &index) != 0)
        return (struct names){0};
    const struct command *command = command_at(index);
    if (command == &command_completion)
        return shells();
    if (strncmp(word, "--", 2) != 0 && strncmp(previous, "--", 2) == 0)
        return values_of(previous + 2);
    return *word == '-' && command->flag_names ? command->flag_names() : (struct names){0};
}

/* In a list, the items before the last comma stay, and so does a minus. */
static void offer(const struct names *names, const char *word)
{
    const char *comma = strrchr(word, ',');
    int kept = names->are_flags ? 0 : comma ? (int)(comma + 1 - word) : 0;
    kept += !names->are_flags && word[kept] == '-';
    for (size_t i = 0; i < names->count; i++) {
        char text[LINE_BYTES];
        snprintf(text, sizeof text, "%.*s%s", kept, word, names_spelling(names, i).text);
        if (strncmp(text, word, strlen(word)) == 0)
            puts(text);
    }
}

static void print_words(void)
{
    const char *whole = getenv("COMP_LINE");
    const char *point = getenv("COMP_POINT");
    char line[LINE_BYTES];
    snprintf(line, sizeof line, "%.*s", point ? (int)strtol(point, NULL, 10) : LINE_BYTES,
             whole ? whole : "");
    char *space = strrchr(line, ' ');
    if (!space)
        return;
    *space = '\0';
    char *rest = NULL;
    const char *previous = strtok_r(line, " ", &rest);
    const char *name = NULL;
    for (const char *word; previous && (word = strtok_r(NULL, " ", &rest)); previous = word)
        name = name ? name : word;
    struct names names = candidates(name, previous ? previous : "", space + 1);
    offer(&names, space + 1);
}

static enum outcome run(char **args, struct error *err)
{
    struct names names = shells();
    size_t index = 0;
    if (*args && strcmp(*args, "--words") == 0) {
        print_words();
        return OUTCOME_DONE;
    }
    if (!*args || args[1]) {
        error_set(err, STATUS_INVALID_OPTION, "completion takes one shell: bash, zsh or fish");
        return OUTCOME_WRONG_USAGE;
    }
    if (names_find(&names, *args, &index, err))
        return OUTCOME_WRONG_USAGE;
    puts(scripts[index]);
    return OUTCOME_DONE;
}

const struct command command_completion = {
    .name = "completion",
    .synopsis = "completion bash|zsh|fish",
    .summary = "Print the line that makes a shell complete commands, flags and passes.",
    .run = run,
};
