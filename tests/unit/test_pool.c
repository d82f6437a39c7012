#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <criterion/criterion.h>

#include "server/base/files.h"
#include "server/job/pipeline.h"

#define WORKERS 2

static struct pool *pool;
static struct job job; /* Of an empty file, which the core refuses. */
static struct error err;
static int sockets[2];

static void set_up(void)
{
    job_init(&job);
    cr_assert_eq(pool_create(WORKERS, &pool, &err), STATUS_OK);
    cr_assert_eq(file_open_nameless(temporary_folder(), &job.model_fd, &err), STATUS_OK);
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    job.place.pool = pool;
    job.client_socket = sockets[0];
}

static void tear_down(void)
{
    pool_destroy(pool);
    job_fini(&job);
    close(sockets[0]);
    close(sockets[1]);
}

TestSuite(pool, .init = set_up, .fini = tear_down, .timeout = 60);

Test(pool, next_request_on_the_connection_does_not_cancel)
{
    cr_assert_eq(write(sockets[1], "GET", 3), 3);
    cr_assert_eq(pipeline_run(&job, &err), STATUS_NOT_ONNX);
    cr_assert_not(atomic_load(&job.cancel));
}

Test(pool, hang_up_cancels)
{
    shutdown(sockets[1], SHUT_WR);
    cr_assert_neq(pipeline_run(&job, &err), STATUS_OK);
    cr_assert(atomic_load(&job.cancel));
}

Test(pool, job_cancelled_in_the_queue_never_starts)
{
    atomic_store(&job.cancel, true);
    cr_assert_eq(pipeline_run(&job, &err), STATUS_CANCELLED);
}

static atomic_int helpers;

/* A helper stays until it is called away, and the thread that asked until all have come. */
static void linger(void *state, const atomic_bool *leave)
{
    (void)state;
    if (leave)
        atomic_fetch_add(&helpers, 1);
    while (leave ? !atomic_load(leave) : atomic_load(&helpers) < WORKERS - 1)
        usleep(100);
}

static enum status share_lingering(void *context, struct error *unused)
{
    (void)context, (void)unused;
    pool_crew(pool)->share(pool_crew(pool), linger, NULL);
    return STATUS_OK;
}

static void *run_sharing_job(void *context)
{
    struct pool_work work = {.run = share_lingering, .client_socket = -1};
    struct error failure;
    *(enum status *)context = pool_run(pool, &work, &failure);
    return NULL;
}

Test(pool, idle_workers_help_until_a_job_needs_one)
{
    pthread_t thread;
    enum status shared = STATUS_INTERNAL;
    cr_assert_eq(pthread_create(&thread, NULL, run_sharing_job, &shared), 0);
    while (atomic_load(&helpers) < WORKERS - 1)
        usleep(100);
    cr_assert_eq(pipeline_run(&job, &err), STATUS_NOT_ONNX);
    pthread_join(thread, NULL);
    cr_assert_eq(shared, STATUS_OK);
    cr_assert_eq(atomic_load(&helpers), WORKERS - 1);
}
