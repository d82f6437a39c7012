#include "server/access/tokens.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <gnutls/gnutls.h>

#include "server/base/files.h"
#include "server/base/text.h"

#define TOKEN_LENGTH_MAX 512
#define SEPARATORS " \t,"
#define QUOTES "\"'"

struct token {
    char text[TOKEN_LENGTH_MAX + 1]; /* Padded with zeros, so that no length shows in a compare. */
    unsigned scopes;
};

static bool is_well_formed(const char *text)
{
    size_t length = 0;
    while (text[length] > ' ' && text[length] <= '~')
        length++;
    return !text[length] && length > 0 && length <= TOKEN_LENGTH_MAX;
}

static enum status refuse(const char *source, const char *cause, struct error *err)
{
    return error_set(err, STATUS_INVALID_OPTION, "%s: %s", source, cause);
}

/* Files and `docker --env-file` keep the quotes that a shell would take off. */
static enum status add(struct tokens *tokens, const char *text, unsigned scopes, const char *source,
                       struct error *err)
{
    size_t length = strlen(text);
    if (!is_well_formed(text))
        return error_set(err, STATUS_INVALID_OPTION,
                         "%s: a token is 1 to %d printable ASCII characters without a space",
                         source, TOKEN_LENGTH_MAX);
    bool is_quoted = strchr(QUOTES, *text);
    if (is_quoted && (length < 3 || text[length - 1] != *text))
        return refuse(source, "a token that starts with a quote must end with it", err);
    struct token token = {.scopes = scopes};
    memcpy(token.text, text + is_quoted, is_quoted ? length - 2 : length);
    unsigned earlier = tokens_scopes(tokens, token.text);
    if (earlier && earlier != scopes)
        return refuse(source, "this token is given twice, with different scopes", err);
    struct token *items = reallocarray(tokens->items, tokens->count + 1, sizeof *items);
    if (!items)
        return error_no_memory(err);
    tokens->items = items;
    items[tokens->count++] = token;
    return STATUS_OK;
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

/* Up to a comment. Both if there are none, and 0 if there is another word. */
static unsigned parse_scopes(const char *text)
{
    unsigned scopes = 0;
    while (*(text += strspn(text, SEPARATORS QUOTES)) && *text != '#') {
        size_t length = strcspn(text, SEPARATORS QUOTES);
        if (!is_word(text, length, "read") && !is_word(text, length, "write"))
            return 0;
        scopes |= is_word(text, length, "read") ? SCOPE_READ : SCOPE_WRITE;
        text += length;
    }
    return scopes ? scopes : SCOPE_READ | SCOPE_WRITE;
}

/* Such as abc:read, which would otherwise be a token that may write. */
static bool holds_scope(const char *text)
{
    static const char *const words[] = {"read",      "write", "readonly", "read-only",
                                        "read_only", "ro",    "rw"};
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, ":;=|" QUOTES);
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (is_word(text, length, words[i]))
                return true;
    }
    return false;
}

static enum status add_line(struct tokens *tokens, char *line, const char *source,
                            struct error *err)
{
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    line += strspn(line, " \t");
    if (!*line || *line == '#' || *line == ';')
        return STATUS_OK;
    size_t length = strcspn(line, SEPARATORS);
    unsigned scopes = parse_scopes(line + length);
    line[length] = '\0';
    if (!scopes)
        return refuse(source, "write a token, and after it read, write or read,write", err);
    if (holds_scope(line))
        return refuse(source, "put a space between a token and its scopes, on one line", err);
    return add(tokens, line, scopes, source, err);
}

/* What getline() gives may still hold lines that end with a lone CR. */
static enum status add_lines(struct tokens *tokens, char *text, size_t size, const char *source,
                             struct error *err)
{
    if (strlen(text) < size)
        return refuse(source, "it holds NUL bytes, as UTF-16 does; save the file as UTF-8", err);
    char *rest = NULL;
    for (char *line; (line = strtok_r(text, "\r\n", &rest)); text = NULL)
        if (add_line(tokens, line, source, err))
            return err->status;
    return STATUS_OK;
}

static enum status add_file(struct tokens *tokens, const char *path, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return file_error(err, "read", path);
    enum status status = STATUS_OK;
    char *line = NULL;
    size_t capacity = 0;
    ssize_t size = 0;
    for (size_t number = 1; !status && (size = getline(&line, &capacity, file)) >= 0; number++) {
        char source[300];
        snprintf(source, sizeof source, "%.250s, line %zu", path, number);
        status = add_lines(tokens, line, (size_t)size, source, err);
    }
    if (!status && ferror(file))
        status = file_error(err, "read", path);
    /* A secret that failed to mount must not leave the service open. */
    if (!status && tokens->count == 0)
        status = error_set(err, STATUS_INVALID_OPTION, "%.250s holds no token", path);
    free(line);
    fclose(file);
    return status;
}

enum status tokens_init(struct tokens *tokens, const struct config *config, struct error *err)
{
    *tokens = (struct tokens){0};
    if ((config->token_file && add_file(tokens, config->token_file, err)) ||
        (config->token && add(tokens, config->token, SCOPE_READ | SCOPE_WRITE, "token", err)) ||
        (config->read_token && add(tokens, config->read_token, SCOPE_READ, "read_token", err)))
        return err->status;
    return STATUS_OK;
}

unsigned tokens_scopes(const struct tokens *tokens, const char *text)
{
    if (!is_well_formed(text))
        return 0;
    struct token given = {0};
    memcpy(given.text, text, strlen(text));
    unsigned scopes = 0;
    for (size_t i = 0; i < tokens->count; i++) {
        const struct token *known = &tokens->items[i];
        bool is_equal = gnutls_memcmp(known->text, given.text, sizeof given.text) == 0;
        scopes |= known->scopes * (unsigned)is_equal;
    }
    return scopes;
}

void tokens_fini(struct tokens *tokens)
{
    free(tokens->items);
    *tokens = (struct tokens){0};
}
