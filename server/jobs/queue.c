#include "server/jobs/queue.h"

enum status queue_start(const struct config *config, struct pool *pool, struct queue **queue,
                        struct error *err)
{
    (void)config, (void)pool, (void)err;
    *queue = NULL;
    return STATUS_OK;
}
void queue_record(struct queue *queue, const char *id, const struct job *job,
                  const struct error *failure)
{
    (void)queue, (void)id, (void)job, (void)failure;
}
enum status queue_totals(struct queue *queue, struct queue_totals *totals, struct error *err)
{
    (void)queue, (void)err;
    *totals = (struct queue_totals){0};
    return STATUS_OK;
}
void queue_close(struct queue *queue)
{
    (void)queue;
}
void queue_destroy(struct queue *queue)
{
    (void)queue;
}
