#include "server/cli/operators.h"

#include <string.h>

#include "server/base/text.h"

#define ROWS_EACH_WAY 6

struct change {
    const char *name;
    size_t before, after;
};

struct changes {
    struct change largest[ROWS_EACH_WAY];
    size_t count; /* Of all, also those that are not kept. */
};

static size_t size_of(struct change change)
{
    return change.after > change.before ? change.after - change.before
                                        : change.before - change.after;
}

static void keep_if_large(struct changes *changes, struct change change)
{
    for (size_t i = 0; i < ROWS_EACH_WAY; i++) {
        struct change held = changes->largest[i];
        if (size_of(change) > size_of(held)) {
            changes->largest[i] = change;
            change = held;
        }
    }
    changes->count++;
}

/* Both lists are sorted by name. */
static void compare(const struct census *before, const struct census *after, struct changes *more,
                    struct changes *fewer)
{
    for (size_t i = 0, j = 0; i < before->op_kinds || j < after->op_kinds;) {
        int order = i == before->op_kinds  ? 1
                    : j == after->op_kinds ? -1
                                           : strcmp(before->ops[i].name, after->ops[j].name);
        struct change change = {.name = order <= 0 ? before->ops[i].name : after->ops[j].name};
        change.before = order <= 0 ? before->ops[i++].count : 0;
        change.after = order >= 0 ? after->ops[j++].count : 0;
        if (change.before != change.after)
            keep_if_large(change.after > change.before ? more : fewer, change);
    }
}

/* Returns how many it has left out. */
static size_t print_rows(FILE *stream, const struct changes *changes)
{
    size_t shown = 0;
    for (; shown < ROWS_EACH_WAY && changes->largest[shown].name; shown++) {
        fprintf(stream, "%6zu %6zu  ", changes->largest[shown].before,
                changes->largest[shown].after);
        text_print(stream, changes->largest[shown].name);
        fputc('\n', stream);
    }
    return changes->count - shown;
}

void operators_print(FILE *stream, const struct census *before, const struct census *after)
{
    struct changes more = {0};
    struct changes fewer = {0};
    compare(before, after, &more, &fewer);
    if (!more.count && !fewer.count)
        return;
    fputs("before  after  operator\n", stream);
    size_t hidden = print_rows(stream, &more);
    hidden += print_rows(stream, &fewer);
    if (hidden)
        fprintf(stream, "%15sand %zu more\n", "", hidden);
    fputc('\n', stream);
}
