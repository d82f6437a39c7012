#include "server/http/routes/attachment.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "server/base/files.h"
#include "server/http/response.h"

#define STEM_MAX_BYTES 200 /* With its ending, the name fits any common file system. */

static size_t without_ending(const char *name, size_t length, const char *ending)
{
    size_t size = strlen(ending);
    bool has_it = length >= size && strncasecmp(name + length - size, ending, size) == 0;
    return has_it ? length - size : length;
}

/* Only characters that need no quoting in a header or a shell, and no hidden file. */
static void copy_stem(const char *model_name, char stem[STEM_MAX_BYTES + 1])
{
    const char *name = path_file_name(model_name);
    name += strspn(name, ".-");
    static const char *const endings[] = {".gz", ".bz2", ".zst", ".tgz", ".zip", ".tar", ".onnx"};
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        length = without_ending(name, length, endings[i]);
    snprintf(stem, STEM_MAX_BYTES + 1, "%.*s", (int)length, name);
    for (; *stem; stem++) {
        if (!isalnum((unsigned char)*stem) && !strchr(".-", *stem))
            *stem = '_';
    }
}

struct MHD_Response *response_as_attachment(struct MHD_Response *response, const char *model_name,
                                            bool is_tar)
{
    char stem[STEM_MAX_BYTES + 1];
    copy_stem(model_name, stem);
    char value[STEM_MAX_BYTES + 64];
    snprintf(value, sizeof value, "attachment; filename=\"%s.fused.%s\"", *stem ? stem : "model",
             is_tar ? "tar" : "onnx");
    return response_with_header(response, MHD_HTTP_HEADER_CONTENT_DISPOSITION, value);
}
