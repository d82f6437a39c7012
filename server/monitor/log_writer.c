#include "server/monitor/log_writer.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/base/clock.h"
#include "server/base/threads.h"
#include "server/monitor/metrics.h"

#define BATCH_BYTES ((size_t)1 << 20)
#define LAST_WAIT_S 1
#define PAUSE_MS 50

struct batch {
    size_t size;
    uint64_t dropped_lines; /* They came after those in `text`. */
    char text[BATCH_BYTES];
};

static pthread_t thread;
static void (*gap_teller)(uint64_t lines);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards what follows. */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct batch batches[2]; /* One fills while the thread has the other. */
static struct batch *filling = batches;
static bool is_stopping, has_stopped;

static bool write_line(const char *line, size_t size)
{
    while (size > 0) {
        ssize_t written = write(STDERR_FILENO, line, size);
        if (written > 0) {
            line += written;
            size -= (size_t)written;
        } else if (written < 0 && (errno == EAGAIN || errno == EINTR)) {
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        } else {
            return false;
        }
    }
    return true;
}

/* A line at a time, which a pipe keeps whole even if other processes write to it too. */
static void write_batch(const struct batch *batch)
{
    const char *end = batch->text + batch->size;
    for (const char *line = batch->text; line < end;) {
        const char *next = (const char *)memchr(line, '\n', (size_t)(end - line)) + 1;
        if (!write_line(line, (size_t)(next - line)))
            metrics_log_line_dropped();
        line = next;
    }
}

/* NULL once it is stopping and nothing is left. */
static const struct batch *take_batch(void)
{
    pthread_mutex_lock(&lock);
    while (!filling->size && !is_stopping)
        pthread_cond_wait(&changed, &lock);
    const struct batch *taken = filling->size ? filling : NULL;
    filling = filling == batches ? batches + 1 : batches;
    filling->size = 0;
    filling->dropped_lines = 0;
    has_stopped = !taken;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return taken;
}

static void *write_batches(void *unused)
{
    (void)unused;
    for (const struct batch *batch; (batch = take_batch());) {
        if (batch->dropped_lines)
            gap_teller(batch->dropped_lines);
        write_batch(batch);
    }
    return NULL;
}

enum status log_writer_start(void (*tell_gap)(uint64_t lines), struct error *err)
{
    gap_teller = tell_gap;
    return thread_start(&thread, write_batches, NULL, err);
}

void log_writer_add(const char *line, size_t size)
{
    pthread_mutex_lock(&lock);
    bool fits = size <= BATCH_BYTES - filling->size;
    if (fits) {
        memcpy(filling->text + filling->size, line, size);
        filling->size += size;
        pthread_cond_broadcast(&changed);
    } else {
        filling->dropped_lines++;
    }
    pthread_mutex_unlock(&lock);
    if (!fits)
        metrics_log_line_dropped();
}

void log_writer_stop(void)
{
    double deadline_s = monotonic_s() + LAST_WAIT_S;
    pthread_mutex_lock(&lock);
    is_stopping = true;
    pthread_cond_broadcast(&changed);
    while (!has_stopped && monotonic_s() < deadline_s)
        wait_before(&changed, &lock, deadline_after_ms(PAUSE_MS));
    bool can_join = has_stopped;
    pthread_mutex_unlock(&lock);
    if (can_join)
        pthread_join(thread, NULL);
    else
        pthread_detach(thread);
}
