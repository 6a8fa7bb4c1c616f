/* Which writing counts as a checkpoint's, seen in this process. */
#include "spank/watch/pace.h"
#include "spank/watch/writing.h"
#include "tests/unit/ddp_fixtures.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static int64_t now = (int64_t)1 << 40;

int64_t pace_now(void)
{
    return now;
}

static bool look(struct writing *writing)
{
    now += SECOND;
    writing_look(writing, &(struct pids){(pid_t[]){getpid()}, 1, 1});
    return writing_goes_on(writing);
}

/* Whether three writes count at every look, and then that they stop counting. */
static bool counts(int fd)
{
    struct writing writing = {0};
    int looks = 0;
    for (int i = 0; i < 3; i++) {
        assert_int_equal(write(fd, "data", 4), 4);
        looks += look(&writing);
    }
    assert_true(looks == 0 || looks == 3);
    for (int i = 0; i < 3; i++)
        look(&writing);
    assert_false(look(&writing));
    close(fd);
    return looks;
}

static void checkpoints_count_and_logs_and_shared_memory_do_not(void **state)
{
    static const char *const names[] = {"model.pt", "train.LOG",  "catalog.bin",
                                        "out_3",    "ckpt.tmp.1", "events.out.tfevents.1"};
    char folder[] = "/tmp/writing-XXXXXX";
    (void)state;
    assert_int_equal(chdir(mkdtemp(folder)), 0);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bool counted = counts(creat(names[i], 0600));
        unlink(names[i]);
        assert_int_equal(counted, i % 2 == 0);
    }
    rmdir(folder);
    assert_false(counts(memfd_create("slots", 0)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checkpoints_count_and_logs_and_shared_memory_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
