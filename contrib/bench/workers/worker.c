#include "contrib/bench/workers/worker.h"

#include "libcoll/base/util.h"

#include <dirent.h>
#include <err.h>
#include <inttypes.h>
#include <linux/tcp.h>
#include <malloc.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

atomic_long worker_allocations;
size_t worker_sizes[TABLES][TABLE_RANKS];
int worker_ints[TABLES][TABLE_RANKS];

static double init_start;
static long memory_before_init;
static struct {
    void *send, *recv;
    size_t bytes;
} buffers[2]; /* ordinary, and the library's own */

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    if (!value)
        errx(1, "%s is not set: contrib/bench/compare starts this program", name);
    return value;
}

int worker_rank(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (!rank)
        rank = getenv("PMI_RANK");
    return atoi(rank ? rank : variable("RANK"));
}

static void bind_to_cpu(void)
{
    char *list = (char *)variable("BENCH_CPUS");
    long cpu = 0;
    for (int i = 0; i <= worker_rank(); i++)
        cpu = strtol(list + (i > 0), &list, 10);
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0)
        err(1, "cannot bind to CPU %ld", cpu);
}

/* Private memory, and this process's share of shared memory; no program text. */
static long memory_bytes(void)
{
    malloc_trim(0);
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    if (!file)
        err(1, "/proc/self/smaps_rollup");
    long total = 0, kib;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (sscanf(line, "Pss_Anon: %ld", &kib) == 1 || sscanf(line, "Pss_Shmem: %ld", &kib) == 1)
            total += kib * 1024;
    fclose(file);
    return total;
}

/* The kernel's count, which shows the transport whatever a library says of itself. */
static uint64_t tcp_bytes_received(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        err(1, "/proc/self/fd");
    uint64_t total = 0;
    for (struct dirent *entry; (entry = readdir(descriptors));) {
        struct tcp_info info;
        socklen_t size = sizeof info;
        if (getsockopt(atoi(entry->d_name), IPPROTO_TCP, TCP_INFO, &info, &size) == 0)
            total += info.tcpi_bytes_received;
    }
    closedir(descriptors);
    return total;
}

void worker_begin(void)
{
    bind_to_cpu();
    memory_before_init = memory_bytes();
    init_start = clock_seconds();
}

static void release(const library_t *library, bool shared)
{
    if (buffers[shared].bytes) {
        (shared ? library->release : free)(buffers[shared].send);
        (shared ? library->release : free)(buffers[shared].recv);
    }
    buffers[shared].bytes = 0;
}

static void provide_buffers(const library_t *library, call_t *call, bool shared)
{
    size_t bytes = max_size(1, workload_bytes(call, library->size));
    if (bytes > buffers[shared].bytes) {
        release(library, shared);
        void *(*allocate)(size_t) = shared ? library->allocate : ordinary_memory;
        buffers[shared].send = memset(allocate(bytes), 0, bytes);
        buffers[shared].recv = memset(allocate(bytes), 0, bytes);
        buffers[shared].bytes = bytes;
    }
    call->send = buffers[shared].send;
    call->recv = buffers[shared].recv;
}

static void fill_tables(const library_t *library, const call_t *call)
{
    if (library->size > TABLE_RANKS)
        errx(1, "uneven calls are timed with at most %d ranks", TABLE_RANKS);
    for (int rank = 0; rank < library->size; rank++) {
        size_t row[] = {[COUNTS] = call_block_count(call, rank, library->size),
                        [OWN_COUNTS] = call_block_count(call, library->rank, library->size),
                        [OFFSETS] = (size_t)rank * call->count};
        for (int table = 0; table < TABLES; table++)
            worker_ints[table][rank] = (int)(worker_sizes[table][rank] = row[table]);
    }
}

static void run(const library_t *library, const char *command, int driver)
{
    char name[32];
    int dtype, in_place, shared;
    workload_t workload = {.call = {.op = COLL_SUM, .root = EACH_ROOT_IN_TURN}};
    call_t *call = &workload.call;
    if (sscanf(command, "run %31s %d %zu %d %d %ld %ld", name, &dtype, &call->count, &in_place,
               &shared, &workload.warmups, &workload.iterations) != 7)
        errx(1, "unknown command: %s", command);
    call->splits = strcmp(name, "split") == 0;
    call->uneven = name[strlen(name) - 1] == 'v';
    name[strlen(name) - call->uneven] = '\0';
    while (call->collective < BARRIER && strcmp(name, shapes[call->collective].name) != 0)
        call->collective++;
    call->dtype = dtype;
    workload.in_place = in_place;
    if (call->uneven)
        fill_tables(library, call);
    provide_buffers(library, call, shared);

    size_t count;
    int64_t wrong;
    uint64_t received = tcp_bytes_received();
    long allocations = -worker_allocations - 1; /* the intervals are not the library's */
    interval_t *timed = workload_run(library, &workload, &count, &wrong);
    allocations += worker_allocations;
    received = tcp_bytes_received() - received;
    FILE *reply = fdopen(dup(driver), "w");
    fprintf(reply,
            "{\"wrong\": %" PRId64 ", \"tcp_bytes\": %" PRIu64
            ", \"allocations\": %ld, \"cpu\": %d, \"timed\": [",
            wrong, received, allocations, sched_getcpu());
    for (size_t i = 0; i < count; i++)
        fprintf(reply, "%s[%.9f, %.9f]", i ? ", " : "", timed[i].start, timed[i].end);
    fputs("]}\n", reply);
    fclose(reply);
    free(timed);
}

static int connect_to_driver(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", variable("BENCH_SOCKET"));
    int driver = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (driver < 0 || connect(driver, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "%s", address.sun_path);
    return driver;
}

void worker_serve(const library_t *library, const char *version)
{
    float ones[2] = {1, 1};
    library->call(&(call_t){ones, ones, 2, ALLREDUCE, COLL_FLOAT32, COLL_SUM, .root = 0});
    double init_end = clock_seconds();
    library->call(&(call_t){.collective = BARRIER});
    bind_to_cpu(); /* again, since some libraries bind during init */

    int driver = connect_to_driver();
    dprintf(driver, "%d %.9f %.9f %.*s\n", library->rank, init_start, init_end,
            (int)strcspn(version, ",\n"), version);
    FILE *commands = fdopen(driver, "r");
    for (char command[256]; fgets(command, sizeof command, commands);) {
        if (strcmp(command, "release\n") == 0) {
            release(library, false);
            release(library, true);
            dprintf(driver, "{\"memory\": %ld}\n", memory_bytes() - memory_before_init);
        } else {
            run(library, command, driver);
        }
    }
    fclose(commands);
}
