#include "server/store/schema.h"

#include <inttypes.h>

int64_t schema_version(const struct schema *schema)
{
    int64_t count = 0;
    while (schema->migrations[count])
        count++;
    return schema->oldest_version + count;
}

enum status schema_steps(const struct schema *schema, int64_t found, const char *const **steps,
                         struct error *err)
{
    if (found > schema_version(schema))
        return error_set(err, STATUS_IO,
                         "the job database has version %" PRId64
                         ", but this onnxfuse knows only up to %" PRId64
                         "; upgrade it, or use another %s",
                         found, schema_version(schema), schema->place);
    if (found != 0 && found < schema->oldest_version)
        return error_set(
            err, STATUS_IO,
            "the job database has version %" PRId64
            ", which no release of onnxfuse wrote; open it once with 0.1.0, or use another %s",
            found, schema->place);
    *steps = found ? schema->migrations + (found - schema->oldest_version) : schema->creation;
    return STATUS_OK;
}
