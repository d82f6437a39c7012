#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "optimizer/io/plan.h"
#include "server/cli/crew.h"
#include "tests/unit/support.h"

TestSuite(plan, .fini = free_arena, .timeout = 60);

/* Enough for several threads, and no multiple of a block. */
#define SOURCE_BYTES ((size_t)(9 << 20) + 77)

struct sample {
    struct plan plan;
    int source_fd;
    uint8_t *expected;
};

/* Spans of a file at odd offsets, with fresh bytes between them. */
static struct sample make_sample(void)
{
    struct sample s = {{.arena = &arena}, memfd_create("source", 0), NULL};
    uint8_t *source = NEW(&arena, uint8_t, SOURCE_BYTES);
    for (size_t i = 0; i < SOURCE_BYTES; i++)
        source[i] = (uint8_t)draw(256);
    cr_assert_eq(write(s.source_fd, source, SOURCE_BYTES), (ssize_t)SOURCE_BYTES);
    s.expected = NEW(&arena, uint8_t, 2 * SOURCE_BYTES);
    while (s.plan.size < SOURCE_BYTES) {
        size_t size = 1 + draw(1 << 20);
        size_t offset = draw((uint32_t)(SOURCE_BYTES - size));
        memcpy(s.expected + s.plan.size, source + offset, size);
        plan_add_blob(&s.plan, blob_of_file(s.source_fd, offset, size));
        memcpy(s.expected + s.plan.size, source, 5);
        memcpy(plan_add_bytes(&s.plan, 5), source, 5);
    }
    return s;
}

static void assert_writes_between(size_t lead, struct crew *crew, int flags)
{
    struct sample s = make_sample();
    struct request request = {.crew = crew};
    struct error err;
    size_t size = lead + s.plan.size + 3;
    uint8_t *got = NEW(&arena, uint8_t, size + 1);
    int fd = memfd_create("result", 0);
    cr_assert_eq(fcntl(fd, F_SETFL, flags), 0);
    cr_assert_eq(write(fd, s.expected, lead), (ssize_t)lead);
    cr_assert_eq(plan_write(&s.plan, fd, &request, &err), STATUS_OK, "%s", err.message);
    cr_assert_eq(write(fd, "end", 3), 3);
    cr_assert_eq(pread(fd, got, size + 1, 0), (ssize_t)size);
    cr_assert_eq(memcmp(got, s.expected, lead), 0);
    cr_assert_eq(memcmp(got + lead, s.expected, s.plan.size), 0);
    cr_assert_eq(memcmp(got + lead + s.plan.size, "end", 3), 0);
}

Test(plan, writes_the_same_bytes_on_any_number_of_threads)
{
    assert_writes_between(0, NULL, 0);
    assert_writes_between(0, crew_of_all_cores(), 0);
}

Test(plan, starts_at_the_position_of_the_descriptor_and_moves_it)
{
    assert_writes_between(512, crew_of_all_cores(), 0);
    assert_writes_between((1 << 20) + 1, crew_of_all_cores(), 0);
}

Test(plan, keeps_the_order_in_a_file_that_is_appended_to)
{
    assert_writes_between(100, crew_of_all_cores(), O_APPEND);
}

Test(plan, reports_the_failure_of_any_thread)
{
    struct sample s = make_sample();
    struct request request = {.crew = crew_of_all_cores()};
    struct error err;
    cr_assert_eq(ftruncate(s.source_fd, SOURCE_BYTES / 2), 0);
    cr_assert_eq(plan_write(&s.plan, memfd_create("result", 0), &request, &err), STATUS_IO);
    cr_assert_not_null(strstr(err.message, "became shorter"));
}

Test(plan, writes_nothing_once_cancelled)
{
    struct sample s = make_sample();
    atomic_bool cancel = true;
    struct request request = {.crew = crew_of_all_cores(), .cancel = &cancel};
    struct error err;
    struct stat info;
    int fd = memfd_create("result", 0);
    cr_assert_eq(plan_write(&s.plan, fd, &request, &err), STATUS_CANCELLED);
    cr_assert_eq(fstat(fd, &info), 0);
    cr_assert_eq(info.st_size, 0);
}
