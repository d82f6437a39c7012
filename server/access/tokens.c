#include "server/access/tokens.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <gnutls/gnutls.h>

#include "server/base/files.h"

#define TOKEN_LENGTH_MAX 512
#define BLANKS " \t\r\n"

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

static enum status add(struct tokens *tokens, const char *text, unsigned scopes, const char *source,
                       struct error *err)
{
    if (!is_well_formed(text))
        return error_set(err, STATUS_INVALID_OPTION,
                         "%s: a token is 1 to %d printable ASCII characters without a space",
                         source, TOKEN_LENGTH_MAX);
    struct token *items = reallocarray(tokens->items, tokens->count + 1, sizeof *items);
    if (!items)
        return error_no_memory(err);
    tokens->items = items;
    struct token *token = &items[tokens->count++];
    *token = (struct token){.scopes = scopes};
    memcpy(token->text, text, strlen(text));
    return STATUS_OK;
}

static unsigned parse_scopes(const char *word)
{
    if (!word || strcmp(word, "read,write") == 0 || strcmp(word, "write,read") == 0)
        return SCOPE_READ | SCOPE_WRITE;
    if (strcmp(word, "read") == 0)
        return SCOPE_READ;
    return strcmp(word, "write") == 0 ? SCOPE_WRITE : 0;
}

static enum status add_line(struct tokens *tokens, char *line, const char *source,
                            struct error *err)
{
    char *rest;
    const char *text = strtok_r(line, BLANKS, &rest);
    if (!text || text[0] == '#')
        return STATUS_OK;
    unsigned scopes = parse_scopes(strtok_r(NULL, BLANKS, &rest));
    if (!scopes || strtok_r(NULL, BLANKS, &rest))
        return error_set(err, STATUS_INVALID_OPTION,
                         "%s: write a token, and after it read, write or read,write", source);
    return add(tokens, text, scopes, source, err);
}

static enum status add_file(struct tokens *tokens, const char *path, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return file_error(err, "read", path);
    enum status status = STATUS_OK;
    char *line = NULL;
    size_t capacity = 0;
    for (size_t number = 1; !status && getline(&line, &capacity, file) >= 0; number++) {
        char source[300];
        snprintf(source, sizeof source, "%.250s, line %zu", path, number);
        status = add_line(tokens, line, source, err);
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
