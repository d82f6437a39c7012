#include "server/job/pool.h"

#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <uv.h>

#include "optimizer/base/clock.h"
#include "server/base/system.h"
#include "server/monitor/metrics.h"

/* Lives on the stack of the thread that waits for it. */
struct task {
    uv_work_t request;
    struct task *next;
    struct pool *pool;
    void (*run)(struct task *task);
    const struct tickets *done; /* Or NULL, if its waiter uses the pool's condition. */
    bool is_done;
};

/* Only the loop's thread may call uv_queue_work, so other threads leave tasks in an inbox. */
struct pool {
    struct crew crew;
    uv_loop_t loop;
    uv_async_t wake;
    uv_thread_t thread;
    unsigned workers;
    atomic_bool is_crowded; /* A task waits for a worker. */
    pthread_mutex_t lock;   /* Guards what follows. */
    pthread_cond_t done;
    struct task *inbox;
    struct task **inbox_end;
    unsigned unfinished;
    bool stopping;
};

/* With the lock held. */
static void set_unfinished(struct pool *pool, unsigned count)
{
    pool->unfinished = count;
    atomic_store(&pool->is_crowded, count > pool->workers);
}

static void run_task(uv_work_t *request)
{
    struct task *task = request->data;
    task->run(task);
}

static void finish_task(uv_work_t *request, int uv_status)
{
    (void)uv_status; /* Only uv_cancel sets it. */
    struct task *task = request->data;
    struct pool *pool = task->pool;
    pthread_mutex_lock(&pool->lock);
    set_unfinished(pool, pool->unfinished - 1);
    task->is_done = true;
    if (task->done)
        tickets_give(task->done);
    else
        pthread_cond_broadcast(&pool->done);
    pthread_mutex_unlock(&pool->lock);
}

static void empty_inbox(uv_async_t *wake)
{
    struct pool *pool = wake->data;
    pthread_mutex_lock(&pool->lock);
    for (struct task *task = pool->inbox; task; task = task->next)
        uv_queue_work(&pool->loop, &task->request, run_task, finish_task);
    pool->inbox = NULL;
    pool->inbox_end = &pool->inbox;
    if (pool->stopping)
        uv_close((uv_handle_t *)wake, NULL);
    pthread_mutex_unlock(&pool->lock);
}

static void run_loop(void *context)
{
    struct pool *pool = context;
    uv_run(&pool->loop, UV_RUN_DEFAULT);
}

/* Returns 0 or a libuv error. */
static int start_loop(struct pool *pool)
{
    int failure = uv_loop_init(&pool->loop);
    if (failure)
        return failure;
    failure = uv_async_init(&pool->loop, &pool->wake, empty_inbox);
    if (!failure) {
        pool->wake.data = pool;
        failure = uv_thread_create(&pool->thread, run_loop, pool);
        if (!failure)
            return 0;
        uv_close((uv_handle_t *)&pool->wake, NULL);
        run_loop(pool);
    }
    uv_loop_close(&pool->loop);
    return failure;
}

/* With the lock held. */
static void submit(struct pool *pool, struct task *task)
{
    task->pool = pool;
    task->request.data = task;
    set_unfinished(pool, pool->unfinished + 1);
    *pool->inbox_end = task;
    pool->inbox_end = &task->next;
    uv_async_send(&pool->wake);
}

struct helper {
    struct task task;
    shared_work_fn work;
    void *state;
};

static void run_helper(struct task *task)
{
    const struct helper *helper = (const struct helper *)task;
    helper->work(helper->state, &task->pool->is_crowded);
}

/* Only a worker that is idle now is asked, so each helper starts at once and can be awaited. */
static void share(struct crew *crew, shared_work_fn work, void *state)
{
    struct pool *pool = (struct pool *)crew;
    struct helper helpers[HELPERS_MAX];
    size_t count = 0;
    pthread_mutex_lock(&pool->lock);
    for (; count < HELPERS_MAX && pool->unfinished < pool->workers; count++) {
        helpers[count] = (struct helper){{.run = run_helper}, work, state};
        submit(pool, &helpers[count].task);
    }
    pthread_mutex_unlock(&pool->lock);
    work(state, NULL);
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < count; i++) {
        while (!helpers[i].task.is_done)
            pthread_cond_wait(&pool->done, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
}

enum status pool_create(unsigned workers, struct pool **pool, struct error *err)
{
    /* libuv has no call for this. */
    char count[16];
    snprintf(count, sizeof count, "%u", workers);
    if (setenv("UV_THREADPOOL_SIZE", count, 1) != 0)
        return error_no_memory(err);

    struct pool *created = malloc(sizeof *created);
    if (!created)
        return error_no_memory(err);
    *created = (struct pool){.crew = {share},
                             .workers = workers,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .done = PTHREAD_COND_INITIALIZER,
                             .inbox_end = &created->inbox};
    int failure = start_loop(created);
    if (failure) {
        free(created);
        return error_set(err, STATUS_IO, "cannot start the workers: %s", uv_strerror(failure));
    }
    *pool = created;
    return STATUS_OK;
}

struct work_task {
    struct task task;
    struct pool_work *work;
    struct error *err;
    enum status status;
    double queued_s;
};

static void run_work(struct task *task)
{
    struct work_task *own = (struct work_task *)task;
    double start_s = monotonic_s();
    metrics_work_started();
    own->status = own->work->run(own->work->context, own->err);
    own->work->wait_s = start_s - own->queued_s;
    own->work->run_s = monotonic_s() - start_s;
    metrics_work_ended();
}

/* Cancelled work is awaited too, because a worker may still be using it. */
static void await(int done_fd, const struct pool_work *work)
{
    struct pollfd watched[] = {
        {.fd = done_fd, .events = POLLIN},
        {.fd = work->client_socket, .events = POLL_HANG_UP},
    };
    while (!watched[0].revents) {
        if (poll(watched, COUNT_OF(watched), -1) > 0 && watched[1].revents) {
            atomic_store(work->cancel, true);
            watched[1].fd = -1;
        }
    }
}

enum status pool_run(struct pool *pool, struct pool_work *work, struct error *err)
{
    struct tickets done;
    struct work_task own = {.task = {.run = run_work, .done = &done},
                            .work = work,
                            .err = err,
                            .queued_s = monotonic_s()};
    if (!tickets_init(&done, 0))
        return error_from_errno(err, "queue the job");
    metrics_work_queued();
    pthread_mutex_lock(&pool->lock);
    submit(pool, &own.task);
    pthread_mutex_unlock(&pool->lock);
    await(done.fd, work);
    /* poll orders no memory. The lock hands over what the worker wrote. */
    pthread_mutex_lock(&pool->lock);
    tickets_fini(&done);
    pthread_mutex_unlock(&pool->lock);
    return own.status;
}

struct crew *pool_crew(struct pool *pool)
{
    return &pool->crew;
}

void pool_destroy(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    uv_async_send(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
    uv_thread_join(&pool->thread);
    uv_loop_close(&pool->loop);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
