#include "server/sources/mlflow/requirement.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "optimizer/base/status.h"
#include "server/base/files.h"
#include "server/base/release.h"

#define BLANKS " \t"
#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

char *requirement_next_line(char **text)
{
    char *line = *text;
    char *end = line;
    if (!*line)
        return NULL;
    for (bool continues = true; continues;) {
        size_t kept = strcspn(*text, "#\r\n");
        char *next = *text + strcspn(*text, "\r\n");
        next += strncmp(next, "\r\n", 2) == 0 ? 2 : *next != '\0';
        continues = kept && (*text)[kept - 1] == '\\';
        memmove(end, *text, kept - continues);
        end += kept - continues;
        *text = next;
    }
    *end = '\0';
    return line;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

static void cut_at(char *line, const char *mark)
{
    char *found = strstr(line, mark);
    size_t length = found ? (size_t)(found - line) : strlen(line);
    while (length && strchr(BLANKS, line[length - 1]))
        length--;
    line[length] = '\0';
}

/* NULL unless the line is one of the flags that name another file. */
static const char *named_file(char *line)
{
    static const char *const flags[] = {"--requirement", "--constraint", "-r", "-c"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (strncmp(line, flags[i], strlen(flags[i])) != 0)
            continue;
        char *file = line + strlen(flags[i]);
        file += strspn(file, BLANKS "=\"'");
        file[strcspn(file, "\"'")] = '\0';
        return file;
    }
    return NULL;
}

/* In a package's name, case and the kind of separator do not count. */
static bool is_named(const char *name, size_t length, const char *wanted)
{
    if (length != strlen(wanted))
        return false;
    for (size_t i = 0; i < length; i++) {
        if ((strchr("_.", name[i]) ? '-' : tolower((unsigned char)name[i])) != wanted[i])
            return false;
    }
    return true;
}

static enum requirement_kind kind_of(const char *name, size_t length)
{
    /* Not every such name is a build: onnxruntime-genai and others have numbers of their own. */
    static const char *const builds[] = {
        "onnxruntime",          "onnxruntime-gpu",          "onnxruntime-cann",
        "onnxruntime-directml", "onnxruntime-migraphx",     "onnxruntime-openvino",
        "onnxruntime-qnn",      "onnxruntime-rocm",         "onnxruntime-silicon",
        "onnxruntime-training", "onnxruntime-training-cpu", "ort-nightly",
        "ort-nightly-gpu"};
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        if (is_named(name, length, builds[i]))
            return REQUIREMENT_RUNTIME;
    }
    return is_named(name, length, "onnx") ? REQUIREMENT_ONNX : REQUIREMENT_OTHER;
}

struct version {
    unsigned release;
    size_t parts;
    bool has_wildcard, is_preview;
};

static bool scan_version(const char **text, struct version *version)
{
    version->parts = release_scan(text, &version->release);
    const char *suffix = *text + (**text == '.');
    *text += strspn(*text, ALPHANUMERIC ".*+");
    version->has_wildcard = *suffix == '*';
    version->is_preview = isalpha((unsigned char)*suffix) && strncmp(suffix, "post", 4) != 0;
    return version->parts || version->has_wildcard;
}

/* A preview of 1.22 has only what 1.21 had for certain. */
static unsigned first_of(const struct version *version)
{
    unsigned release = version->release;
    if (!version->is_preview || !RELEASE_MINOR(release))
        return release;
    return RELEASE(RELEASE_MAJOR(release), RELEASE_MINOR(release) - 1, 0);
}

/* The last release that shares so many leading numbers with this one. */
static unsigned last_of(unsigned release, size_t parts)
{
    if (!parts)
        return UINT_MAX;
    return RELEASE(RELEASE_MAJOR(release), parts > 1 ? RELEASE_MINOR(release) : 999,
                   parts > 2 ? RELEASE_PATCH(release) : 999);
}

static void narrow(struct requirement *requirement, unsigned oldest, unsigned newest)
{
    if (oldest > requirement->oldest)
        requirement->oldest = oldest;
    if (newest < requirement->newest)
        requirement->newest = newest;
}

static bool apply_clause(struct requirement *requirement, const char *sign,
                         const struct version *version)
{
    unsigned release = version->release;
    /* With conda's one equals sign, or none, the version is a prefix. */
    bool is_prefix = !*sign || strcmp(sign, "=") == 0 || version->has_wildcard;
    unsigned last = is_prefix ? last_of(release, version->parts) : release;
    if (strspn(sign, "=") == strlen(sign))
        narrow(requirement, first_of(version), last);
    else if (strcmp(sign, ">=") == 0 || strcmp(sign, ">") == 0)
        narrow(requirement, first_of(version), UINT_MAX);
    else if (strcmp(sign, "~=") == 0 && version->parts > 1)
        narrow(requirement, first_of(version), last_of(release, version->parts - 1));
    else if (strcmp(sign, "<=") == 0)
        narrow(requirement, 0, last);
    else if (strcmp(sign, "<") == 0 && release)
        narrow(requirement, 0, release - 1);
    else
        return strcmp(sign, "!=") == 0;
    return true;
}

static bool apply_clauses(struct requirement *requirement, const char *text)
{
    for (;;) {
        char sign[4] = "";
        struct version version = {0};
        text += strspn(text, BLANKS "(,");
        size_t length = strspn(text, "<>=!~");
        if (length >= sizeof sign)
            return false;
        memcpy(sign, text, length);
        text = skip_blanks(text + length);
        if (!scan_version(&text, &version) || !apply_clause(requirement, sign, &version))
            return false;
        const char *next = text + strspn(text, BLANKS ")");
        if (requirement->oldest > requirement->newest)
            return false;
        if (!next[strspn(next, BLANKS ",")])
            return true;
        /* In conda, the name of a build may follow after a blank or an equals sign. */
        if (!strchr(",<>!~", *next))
            return *next == '=' || (next > text && *next != '|');
        text = next;
    }
}

/* As in wheels/onnxruntime_gpu-1.20.1-cp311-cp311-linux_x86_64.whl. */
static void read_wheel(struct requirement *requirement, const char *name)
{
    size_t length = strcspn(name, "-");
    const char *rest = name + length + (name[length] == '-');
    struct version version = {0};
    requirement->kind = kind_of(name, length);
    requirement->is_pinned = true;
    requirement->is_readable =
        scan_version(&rest, &version) && apply_clause(requirement, "==", &version);
}

static void read_package(struct requirement *requirement, const char *line)
{
    const char *channel_end = strstr(line, "::");
    const char *name = channel_end ? channel_end + 2 : line;
    size_t length = strspn(name, ALPHANUMERIC "-_.");
    const char *rest = skip_blanks(name + length);
    size_t extras = *rest == '[' ? 1 + strspn(rest + 1, ALPHANUMERIC BLANKS "-_.,") : 0;
    if (extras && rest[extras] == ']')
        rest = skip_blanks(rest + extras + 1);
    requirement->kind = *rest == '/' ? REQUIREMENT_OTHER : kind_of(name, length);
    requirement->is_pinned = *rest != '\0';
    /* An address may hold any release. */
    requirement->is_readable = !*rest || *rest == '@' || apply_clauses(requirement, rest);
}

struct requirement requirement_parse(char *line)
{
    line += strspn(line, BLANKS);
    /* A marker is true somewhere, and we do not know where the model will be served. */
    cut_at(line, ";");
    cut_at(line, " --");
    const char *file = named_file(line);
    if (file)
        return (struct requirement){.kind = REQUIREMENT_FILE, .text = file};
    struct requirement requirement = {.text = line, .newest = UINT_MAX};
    if (strstr(path_file_name(line), ".whl"))
        read_wheel(&requirement, path_file_name(line));
    else
        read_package(&requirement, line);
    return requirement;
}
