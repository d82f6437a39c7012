#include "optimizer/opset/reviewed.h"

#include <inttypes.h>
#include <string.h>

#include "optimizer/io/functions.h"

/* tests/opset/reviewed.txt lists the operator versions behind this number. */
#define NEWEST_REVIEWED_OPSET 29
#define REVIEWED_MICROSOFT_OPSET 1

/* The operators of other domains are unknown to us in every version, and stay as they are. */
static bool is_reviewed(const struct import *import, const char *importer, struct reason *why)
{
    int64_t version = import->version;
    if (!*import->domain && (version < OLDEST_KNOWN_OPSET || version > NEWEST_REVIEWED_OPSET))
        return decline(why, WHY_TARGET,
                       "%s imports opset %" PRId64 ", and onnxfuse knows only %d to %d", importer,
                       version, OLDEST_KNOWN_OPSET, NEWEST_REVIEWED_OPSET);
    if (!strcmp(import->domain, MICROSOFT_DOMAIN) && version != REVIEWED_MICROSOFT_OPSET)
        return decline(why, WHY_TARGET,
                       "%s imports version %" PRId64
                       " of com.microsoft, and onnxfuse knows only %d",
                       importer, version, REVIEWED_MICROSOFT_OPSET);
    return true;
}

bool opsets_are_reviewed(const struct model *model, struct reason *why)
{
    for (const struct import *import = model->imports; import; import = import->next)
        if (!is_reviewed(import, "the model", why))
            return false;
    for (size_t i = 0; model->functions && i < model->functions->all.count; i++) {
        const struct function *function = model->functions->all.items[i];
        for (size_t j = 0; j < function->imports.count; j++)
            if (!is_reviewed(&function->imports.items[j], "a local function", why))
                return false;
    }
    return true;
}
