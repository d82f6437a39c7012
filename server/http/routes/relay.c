#include "server/http/routes/relay.h"

#include <stdlib.h>
#include <string.h>

#include "optimizer/base/bounds.h"
#include "server/http/routes/jobs.h"
#include "server/monitor/log.h"

/* Each piece is a request to the store, and each download holds one in memory. */
#define PIECE_BYTES ((size_t)4 << 20)
#define BLOCK_SIZE_BYTES ((size_t)256 << 10)

struct relay {
    const struct exchange *exchange; /* It lasts for as long as the relay is read. */
    struct store *store;
    struct record record; /* Only what tells the result. */
    uint64_t start, end;
    uint64_t piece_start, piece_end;
    char piece[];
};

static enum status load_piece(struct relay *relay, uint64_t at, struct error *err)
{
    size_t size = smaller(relay->end - at, PIECE_BYTES);
    enum status status =
        relay->store->ops->read_result(relay->store, &relay->record, at, relay->piece, size, err);
    exchange_restart_timeout(relay->exchange);
    relay->piece_start = at;
    relay->piece_end = status ? at : at + size;
    return status;
}

/* The connection has a thread to itself, so this may block. */
static ssize_t read_block(void *context, uint64_t offset, char *block, size_t capacity)
{
    struct relay *relay = context;
    uint64_t at = relay->start + offset;
    struct error err;
    if ((at < relay->piece_start || at >= relay->piece_end) && load_piece(relay, at, &err)) {
        log_store_trouble(relay->record.id, &err);
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    size_t size = smaller(relay->piece_end - at, capacity);
    memcpy(block, relay->piece + (at - relay->piece_start), size);
    return (ssize_t)size;
}

struct MHD_Response *relay_response(struct exchange *exchange, struct store *store,
                                    const struct record *record, uint64_t start, uint64_t end)
{
    struct relay *relay = malloc(sizeof *relay + smaller(end - start, PIECE_BYTES));
    if (!relay)
        return NULL;
    *relay = (struct relay){.exchange = exchange,
                            .store = store,
                            .record.attempt = record->attempt,
                            .start = start,
                            .end = end};
    memcpy(relay->record.id, record->id, sizeof record->id);
    struct error err;
    struct MHD_Response *response =
        load_piece(relay, start, &err)
            ? jobs_fail(exchange, &err)
            : MHD_create_response_from_callback(end - start, BLOCK_SIZE_BYTES, read_block, relay,
                                                free);
    if (!response)
        free(relay);
    return response;
}
