/*
 * rdma-rank MIB [CALL]: checks two allreduces or allgathers of that size, in buffers that are not
 * aligned. Prints what was pinned after a small call, and what the large ones registered.
 *
 * rdma-rank 0 FILE: the root broadcasts, and makes no call until the receiver has created the file.
 */
#include <coll.h>
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t registered;

/* UCX finds these before those of libibverbs, of which the first may call the second. */
void *ibv_reg_mr(void *domain, void *data, size_t bytes, int access);
void *ibv_reg_mr_iova2(void *domain, void *data, size_t bytes, uint64_t at, unsigned access);

void *ibv_reg_mr_iova2(void *domain, void *data, size_t bytes, uint64_t at, unsigned access)
{
    __typeof__(ibv_reg_mr_iova2) *real = dlsym(dlopen("libibverbs.so.1", RTLD_NOW), __func__);
    registered += bytes;
    return real(domain, data, bytes, at, access);
}

void *ibv_reg_mr(void *domain, void *data, size_t bytes, int access)
{
    return ibv_reg_mr_iova2(domain, data, bytes, (uintptr_t)data, (unsigned)access);
}

static void check(coll_status_t status)
{
    if (status)
        errx(1, "status %d: %s", status, coll_last_error());
}

static size_t pinned_kib(void)
{
    size_t kib = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        err(1, "/proc/self/status");
    while (fgets(line, sizeof line, status) && sscanf(line, "VmPin: %zu", &kib) != 1)
        continue;
    fclose(status);
    return kib;
}

static void run_call(coll_comm_t *comm, int32_t *data, size_t count, bool gathers)
{
    int size = coll_size(comm), rank = coll_rank(comm);
    size_t block = count / (size_t)size;
    for (size_t i = 0; i < count; i++)
        data[i] = (int32_t)(i % 1009) + rank;
    check(gathers ? coll_allgather(comm, data, data, block, COLL_INT32)
                  : coll_allreduce(comm, data, data, count, COLL_INT32, COLL_SUM));
    for (size_t i = 0; i < (gathers ? block * (size_t)size : count); i++) {
        int32_t base = (int32_t)(i % 1009);
        if (data[i] !=
            (gathers ? base + (int32_t)(i / block) : base * size + size * (size - 1) / 2))
            errx(1, "element %zu is wrong", i);
    }
}

static void broadcast_and_compute(coll_comm_t *comm, const char *file)
{
    static char data[250000];
    check(coll_broadcast(comm, data, sizeof data, COLL_INT8, 0));
    if (coll_rank(comm) != 0)
        close(creat(file, 0644));
    for (int naps = 0; access(file, F_OK) != 0; naps++) {
        if (naps == 200)
            errx(1, "a finished broadcast has not been delivered");
        usleep(100000);
    }
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: rdma-rank MIB [allgather] | rdma-rank 0 FILE");
    size_t count = strtoul(argv[1], NULL, 10) << 18;
    int32_t *data = malloc((count + 64) * sizeof *data);
    if (!data)
        err(1, "malloc");
    coll_comm_t *comm;
    check(coll_init(NULL, &comm));
    run_call(comm, data, 64, false);
    size_t small = pinned_kib();
    registered = 0;
    for (int round = 0; count && round < 2; round++)
        run_call(comm, data + 1, count + 3, argc > 2);
    if (!count && argc > 2)
        broadcast_and_compute(comm, argv[2]);
    printf("pinned=%zu registered=%zu\n", small >> 10, registered >> 20);
    check(coll_finalize(comm));
    free(data);
    return 0;
}
