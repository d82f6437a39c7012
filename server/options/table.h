/*
 * The options of a job. A row here is a form field, a query parameter, a JSON key, a flag with its
 * help and a key of a rule, and GET /passes lists it for the dashboard and the manuals.
 */
#ifndef SERVER_OPTIONS_TABLE_H
#define SERVER_OPTIONS_TABLE_H

#include "server/options/names.h"

#define OPTIONS_MAX 32

/* Each with the type of its member in struct options, which is zero if the option is not given. */
enum option_type {
    OPTION_SWITCH,   /* bool. Its flag takes no value. */
    OPTION_INTEGER,  /* int64_t, from `least` to `most`. */
    OPTION_NUMBER,   /* double, above `least` and at most `most`. */
    OPTION_AMOUNT,   /* struct amount, from `least` to `most`. */
    OPTION_RELEASE,  /* unsigned: a RELEASE. */
    OPTION_TEXT,     /* char[] */
    OPTION_CHOICE,   /* An enum. Its first choice is the default, and is "" if that has no name. */
    OPTION_CHOICES,  /* unsigned, with a bit for each choice. */
    OPTION_NAMES,    /* char[]: each name ends with a NUL, and an empty one ends the list. */
    OPTION_SIZES,    /* char[]: such a list, of items like pixels=1x3x224x224. */
    OPTION_PASSES,   /* uint64_t, from passes and presets. The target's defaults if not given. */
    OPTION_SELECTED, /* uint64_t: some of the passes that are selected. */
    OPTION_PLAN,     /* struct tuning_plan. It replaces the passes. */
    /* No member, so no record shows it. The caller takes it from the parser. */
    OPTION_URL,
    /*
     * An .npz file, which stays with the caller. It has a member if `choices` may stand in for it:
     * an enum of nothing, the file, and then each choice.
     */
    OPTION_FILE,
    OPTION_TYPE_COUNT
};

struct option_info {
    const char *name;
    enum option_type type;
    bool is_for_verify;    /* `onnxfuse verify` takes it too. */
    bool is_always_stored; /* Not for a new row: every request's fingerprint would change. */
    bool is_for_presets;   /* A preset may hold it, as NAME=VALUE. */
    bool needs_an_item;    /* For a list that would mean its opposite if it were empty. */
    size_t offset, size;   /* Of its member. */

    double least, most;
    const char *const *choices;               /* Ends with NULL. */
    const char *(*choice_name)(size_t index); /* In their place, for choices that the core names. */
    const char *const *needs; /* Passes, of which one must be selected. Ends with NULL. */
    const char *needed_by;    /* A pass that is refused without it. */
    const char *turns_on;     /* A switch in an earlier row, without which it would be ignored. */

    const char *noun;        /* What an error calls one of its choices, if not by `name`. */
    const char *placeholder; /* For the help, if not the type's. */
    const char *help;        /* A phrase, to which the choices or the range are added. */
    const char *details;     /* Whole sentences, with `code` marked so. Optional. */
    const char *example;     /* Optional. */
};

size_t option_count(void);
const struct option_info *option_at(size_t index);
size_t option_index(const char *name); /* option_count() if there is none. */

/* NULL past the last. */
const char *option_choice(const struct option_info *option, size_t index);

/* The passes in its `needs`. */
uint64_t option_needed_passes(const struct option_info *option);

enum option_place {
    PLACE_SETTINGS, /* A rule, a stored job and a command's --options: no files, no URLs. */
    PLACE_QUERY,    /* And a request's `options`. */
    PLACE_FORM,
    PLACE_OPTIMIZE, /* The flags of these two commands. */
    PLACE_VERIFY,
};

bool option_is_taken(const struct option_info *option, enum option_place place);
void option_names_add(struct names *names, enum option_place place);

#endif
