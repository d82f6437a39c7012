#include "server/files/paths.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/base/files.h"
#include "server/files/accents.h"

static bool has_step(const char *path, const char *wanted)
{
    for (const char *step = path; *step; step += strspn(step, "/")) {
        size_t length = strcspn(step, "/");
        if (length == strlen(wanted) && strncmp(step, wanted, length) == 0)
            return true;
        step += length;
    }
    return false;
}

bool path_leaves_folder(const char *path)
{
    return path[0] == '/' || has_step(path, "..");
}

bool path_ends_with(const char *path, const char *suffix)
{
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

bool path_is_attributes(const char *path)
{
    return strncmp(path_file_name(path), "._", 2) == 0 || has_step(path, "__MACOSX");
}

bool path_names_model(const char *path)
{
    return path_ends_with(path, ".onnx") && !path_is_attributes(path);
}

bool path_names_folder(const char *path)
{
    return path_ends_with(path, "/");
}

void path_tidy(char *path)
{
    char *out = path + (*path == '/');
    for (const char *step = out; *step; step += strspn(step, "/")) {
        size_t length = strcspn(step, "/");
        size_t with_slash = length + (step[length] == '/');
        if (length > 1 || (length && *step != '.'))
            out = (char *)memmove(out, step, with_slash) + with_slash;
        step += with_slash;
    }
    *out = '\0';
}

static bool is_escape(const char *text)
{
    return text[0] == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]) &&
           strncmp(text, "%00", 3) != 0;
}

static void turn_backslashes(char *path)
{
    while ((path = strchr(path, '\\')))
        *path = '/';
}

void path_restore(char *path)
{
    char *out = path;
    for (const char *in = path; *in; in++) {
        bool is_escaped = is_escape(in);
        *out++ = (char)(is_escaped ? strtol((char[]){in[1], in[2], '\0'}, NULL, 16) : *in);
        in += is_escaped ? 2 : 0;
    }
    *out = '\0';
    turn_backslashes(path);
    path_tidy(path);
}

char *path_key(const char *path)
{
    char *key = malloc(ACCENTS_GROWTH * strlen(path) + 1);
    if (!key)
        return NULL;
    accents_decompose(path, key);
    turn_backslashes(key);
    path_tidy(key);
    return key;
}
