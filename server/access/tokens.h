/* The bearer tokens that the service knows, and what each may do. */
#ifndef SERVER_ACCESS_TOKENS_H
#define SERVER_ACCESS_TOKENS_H

#include "optimizer/base/status.h"
#include "server/config/config.h"

enum scope { SCOPE_READ = 1, SCOPE_WRITE = 2 };

struct token;

/* With a count of 0 the service is open. */
struct tokens {
    struct token *items;
    size_t count;
};

/* No error quotes a token. After a failure too, call tokens_fini. */
MUST_CHECK enum status tokens_init(struct tokens *tokens, const struct config *config,
                                   struct error *err);

/* The scopes of this text, or 0. The time taken tells nothing about the known tokens. */
unsigned tokens_scopes(const struct tokens *tokens, const char *text);

void tokens_fini(struct tokens *tokens);

#endif
