#include "server/jobs/pool.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <uv.h>

#include "optimizer/base/clock.h"
#include "server/base/errors.h"
#include "server/monitor/metrics.h"

/* Lives on the stack of the thread that waits for it. */
struct task {
    uv_work_t work;
    struct task *next;
    struct job *job;
    struct error *err;
    enum status status;
    int done_fd;
    double queued_s;
};

/* Only the loop's thread may call uv_queue_work, so other threads leave tasks in an inbox. */
struct pool {
    uv_loop_t loop;
    uv_async_t wake;
    uv_thread_t thread;
    pthread_mutex_t lock; /* Guards what follows. */
    struct task *inbox;
    struct task **inbox_end;
    bool stopping;
};

static void run_task(uv_work_t *work)
{
    struct task *task = work->data;
    const struct job *job = task->job;
    if (job->trial) { /* The job has been counted. */
        task->status = job_run(task->job, task->err);
        return;
    }
    double start_s = monotonic_s();
    metrics_job_started(start_s - task->queued_s);
    task->status = job_run(task->job, task->err);
    bool has_report = !task->status && job->kind == JOB_OPTIMIZE;
    metrics_job_ended(task->status, monotonic_s() - start_s,
                      has_report ? result_report(job->result) : NULL);
}

static void finish_task(uv_work_t *work, int uv_status)
{
    (void)uv_status; /* Only uv_cancel sets it. */
    const struct task *task = work->data;
    struct pool *pool = work->loop->data;
    pthread_mutex_lock(&pool->lock);
    eventfd_write(task->done_fd, 1);
    pthread_mutex_unlock(&pool->lock);
}

static void empty_inbox(uv_async_t *wake)
{
    struct pool *pool = wake->data;
    pthread_mutex_lock(&pool->lock);
    for (struct task *task = pool->inbox; task; task = task->next)
        uv_queue_work(&pool->loop, &task->work, run_task, finish_task);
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
        pool->loop.data = pool->wake.data = pool;
        failure = uv_thread_create(&pool->thread, run_loop, pool);
        if (!failure)
            return 0;
        uv_close((uv_handle_t *)&pool->wake, NULL);
        run_loop(pool);
    }
    uv_loop_close(&pool->loop);
    return failure;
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
    *created = (struct pool){.lock = PTHREAD_MUTEX_INITIALIZER, .inbox_end = &created->inbox};
    int failure = start_loop(created);
    if (failure) {
        free(created);
        return error_set(err, STATUS_IO, "cannot start the workers: %s", uv_strerror(failure));
    }
    *pool = created;
    return STATUS_OK;
}

static void submit(struct pool *pool, struct task *task)
{
    pthread_mutex_lock(&pool->lock);
    *pool->inbox_end = task;
    pool->inbox_end = &task->next;
    uv_async_send(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

/* A cancelled job is awaited too, because a worker may still be using it. */
static void await(const struct task *task, int client_socket)
{
    struct pollfd watched[] = {
        {.fd = task->done_fd, .events = POLLIN},
        {.fd = client_socket, .events = POLLRDHUP},
    };
    while (!watched[0].revents) {
        if (poll(watched, COUNT_OF(watched), -1) > 0 && watched[1].revents) {
            atomic_store(&task->job->cancel, true);
            watched[1].fd = -1;
        }
    }
}

enum status pool_run(struct pool *pool, struct job *job, int client_socket, struct error *err)
{
    struct task task = {.job = job, .err = err, .done_fd = eventfd(0, EFD_CLOEXEC)};
    if (task.done_fd < 0)
        return error_from_errno(err, "queue the job");
    task.work.data = &task;
    task.queued_s = monotonic_s();
    if (!job->trial)
        metrics_job_queued();
    submit(pool, &task);
    await(&task, client_socket);
    /* poll orders no memory. The lock hands over what the worker wrote. */
    pthread_mutex_lock(&pool->lock);
    close(task.done_fd);
    pthread_mutex_unlock(&pool->lock);
    return task.status;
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
