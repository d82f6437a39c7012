/* Splits a command's arguments into flags and operands. */
#ifndef SERVER_CLI_ARGS_H
#define SERVER_CLI_ARGS_H

#include "server/options/names.h"

/* `flag` is spelled as in the list of flags, and NULL for an operand. A switch has no value. */
typedef enum status (*argument_fn)(void *context, const char *flag, const char *value,
                                   struct error *err);

/* Takes --flag VALUE, --flag=VALUE, -o for --output, -q for --quiet, and -- to end the flags. */
MUST_CHECK enum status args_parse(char **args, const struct names *flags, argument_fn take,
                                  void *context, struct error *err);

/* Removes --NAME VALUE from `args`. `value` is NULL if the flag is not there. */
MUST_CHECK enum status args_extract(char **args, const char *name, const char **value,
                                    struct error *err);

bool args_have(char **args, const char *flag);
bool args_ask_for_help(char **args);

#endif
