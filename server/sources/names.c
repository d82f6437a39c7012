#include "server/sources/names.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "server/base/files.h"

#define BUCKET_MAX_BYTES 255

const char *name_in(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : "";
}

bool name_is_plain(const char *path)
{
    if (strlen(path) > NAME_MAX_BYTES)
        return false;
    for (const char *c = path; *c; c++)
        if (iscntrl((unsigned char)*c) || *c == '\\')
            return false;
    for (const char *step = path;; step++) {
        size_t length = strcspn(step, "/");
        if (length <= 2 && strspn(step, ".") == length)
            return false;
        step += length;
        if (!*step)
            return true;
    }
}

bool name_is_word(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)text[i]) && text[i] != '.' && text[i] != '-' && text[i] != '_')
            return false;
    return length > 0;
}

bool name_is_bucket(const char *text, size_t length)
{
    return length <= BUCKET_MAX_BYTES && name_is_word(text, length) && text[0] != '.';
}

bool name_is_hex(const char *text)
{
    return text[0] && !text[strspn(text, "0123456789abcdefABCDEF")];
}

bool name_ends_with(const char *path, const char *ending)
{
    size_t length = strlen(path);
    return length >= strlen(ending) && strcasecmp(path + length - strlen(ending), ending) == 0;
}

bool name_beside(const char *model, const char *location, char path[NAME_MAX_BYTES + 1])
{
    size_t used = (size_t)(path_file_name(model) - model);
    if (location[0] == '/' || used + strlen(location) > NAME_MAX_BYTES)
        return false;
    memcpy(path, model, used);
    /* A file system passes over "./" and repeated slashes, but to a bucket they are letters. */
    for (const char *step = location; *step; step += strspn(step, "/")) {
        size_t length = strcspn(step, "/");
        if (length != 1 || step[0] != '.') {
            size_t size = length + (step[length] == '/');
            memcpy(path + used, step, size);
            used += size;
        }
        step += length;
    }
    path[used] = '\0';
    return name_is_plain(path);
}
