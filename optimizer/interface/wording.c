#include "optimizer/interface/wording.h"

#include <stdio.h>
#include <string.h>

void listing_add(struct listing *listing, const char *name)
{
    size_t used = strlen(listing->text);
    if (used && (listing->left_out || used + strlen(name) + sizeof ", " > sizeof listing->text))
        listing->left_out++;
    else
        snprintf(listing->text + used, sizeof listing->text - used, "%s%s", used ? ", " : "", name);
}

const char *listing_text(const struct listing *listing, struct arena *arena)
{
    if (listing->left_out)
        return arena_printf(arena, "%s and %zu more", listing->text, listing->left_out);
    return *listing->text ? listing->text : "none";
}

void report_note(struct report *report, struct arena *arena, const char *option,
                 const char *message)
{
    *LIST_PUSH(arena, &report->notes) = (struct option_note){option, message};
}
