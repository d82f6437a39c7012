#include <sys/socket.h>
#include <unistd.h>

#include <criterion/criterion.h>

#include "server/base/files.h"
#include "server/jobs/pool.h"

static struct pool *pool;
static struct job job; /* Of an empty file, which the core refuses. */
static struct error err;
static int sockets[2];

static void set_up(void)
{
    job_init(&job);
    cr_assert_eq(pool_create(1, &pool, &err), STATUS_OK);
    cr_assert_eq(file_open_nameless(temporary_folder(), &job.model_fd, &err), STATUS_OK);
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
}

static void tear_down(void)
{
    pool_destroy(pool);
    job_fini(&job);
    close(sockets[0]);
    close(sockets[1]);
}

TestSuite(pool, .init = set_up, .fini = tear_down);

Test(pool, next_request_on_the_connection_does_not_cancel)
{
    cr_assert_eq(write(sockets[1], "GET", 3), 3);
    cr_assert_eq(pool_run(pool, &job, sockets[0], &err), STATUS_NOT_ONNX);
    cr_assert_not(atomic_load(&job.cancel));
}

Test(pool, hang_up_cancels)
{
    shutdown(sockets[1], SHUT_WR);
    cr_assert_neq(pool_run(pool, &job, sockets[0], &err), STATUS_OK);
    cr_assert(atomic_load(&job.cancel));
}

Test(pool, job_cancelled_in_the_queue_never_starts)
{
    atomic_store(&job.cancel, true);
    cr_assert_eq(pool_run(pool, &job, sockets[0], &err), STATUS_CANCELLED);
}
