/* Picks the command, and turns its outcome into a message and an exit status. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "server/base/text.h"
#include "server/cli/args.h"
#include "server/cli/args_config.h"
#include "server/cli/command.h"
#include "server/options/presets.h"

static const struct command *const commands[] = {&command_serve,  &command_optimize,
                                                 &command_verify, &command_inspect,
                                                 &command_passes, &command_completion};

struct names command_names(void)
{
    struct names names = {.kind = "command"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        names_add(&names, commands[i]->name);
    return names;
}

const struct command *command_at(size_t index)
{
    return commands[index];
}

static void print_overview(FILE *stream)
{
    fputs("Usage: onnxfuse COMMAND [ARGUMENTS]\n\n"
          "Fuses the operators of an ONNX model without loading its weights.\n\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n\"onnxfuse COMMAND --help\" lists a command's options, and\n"
          "\"onnxfuse --version\" prints the version.\n",
          stream);
}

static bool reads_presets(const struct command *command)
{
    return command == &command_optimize || command == &command_passes;
}

static void print_help(const struct command *command)
{
    printf("Usage: onnxfuse %s\n\n%s\n", command->synopsis, command->summary);
    if (command->print_flags) {
        putchar('\n');
        command->print_flags();
    }
    if (reads_presets(command))
        puts("\n--config FILE, or ONNXFUSE_CONFIG, adds the pass presets of a configuration file.");
}

static enum outcome run(const struct command *command, char **args, struct error *err)
{
    if (presets_define_built_in(err))
        return OUTCOME_FAILED;
    /* The others that take --config need more of it, and read it by themselves. */
    if (command == &command_passes && args_read_presets(args, err))
        return OUTCOME_WRONG_USAGE;
    return command->run(args, err);
}

static enum outcome dispatch(char **args, struct error *err)
{
    if (strcmp(args[0], "--version") == 0 || strcmp(args[0], "version") == 0) {
        puts("onnxfuse " ONNXFUSE_VERSION);
        return OUTCOME_DONE;
    }
    if (strcmp(args[0], "help") == 0 || (args[0][0] == '-' && args_ask_for_help(args))) {
        print_overview(stdout);
        return OUTCOME_DONE;
    }

    struct names names = command_names();
    size_t index;
    if (names_find(&names, args[0], &index, err))
        return OUTCOME_WRONG_USAGE;
    if (!args_ask_for_help(args))
        return run(commands[index], args + 1, err);
    print_help(commands[index]);
    return OUTCOME_DONE;
}

/*
 * The usual 1024 are too few: each connection holds one, and so does each data file of a job, of
 * which some exporters write one a tensor.
 */
static void raise_open_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return OUTCOME_WRONG_USAGE;
    }
    raise_open_file_limit();
    /* A write past `ulimit -f` should fail with a message, as one to a full disk does. */
    signal(SIGXFSZ, SIG_IGN);

    struct error err = {0};
    enum outcome outcome = dispatch(argv + 1, &err);
    /* Memory that runs out while the arguments are read is no fault of theirs. */
    if (outcome == OUTCOME_WRONG_USAGE && err.status == STATUS_INTERNAL)
        outcome = OUTCOME_FAILED;
    if (outcome != OUTCOME_DONE) {
        fflush(stdout); /* In a log of both streams, the cause comes last. */
        fputs("onnxfuse: ", stderr);
        text_print(stderr, err.message);
        fputc('\n', stderr);
    }
    return (int)outcome;
}
