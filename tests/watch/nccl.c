/* Stands in for libnccl, under its name: ranks meet in a shared file, and spin while they wait. */
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

int ncclCommInitRank(const char *path, int size);
int ncclAllReduce(int value);

static struct {
    _Atomic long arrivals, last_wish;
} * shared;
static long ranks, rounds;

static void meet(void)
{
    shared->arrivals++;
    for (rounds++; shared->arrivals < rounds * ranks;)
        sched_yield();
}

int ncclCommInitRank(const char *path, int size)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (ftruncate(fd, sizeof *shared) != 0)
        return 1;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    ranks = size;
    meet();
    unlink(path);
    return 0;
}

/* Whether any rank's value is true. */
int ncclAllReduce(int value)
{
    long round = rounds;
    if (value)
        shared->last_wish = round;
    meet();
    int any = shared->last_wish == round;
    meet();
    return any;
}
