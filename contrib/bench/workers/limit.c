/*
 * The least that the machine needs, for two ranks; its results are not reductions. In a node, a
 * barrier is one flag exchange. An allreduce is a copy of the input to the output, on huge pages:
 * however the ranks divide the work, each core must on average read and write that much. Between
 * nodes, on one plain TCP connection, an allreduce is an exchange of the buffers and a broadcast
 * one stream.
 */
#include "contrib/bench/workers/worker.h"
#include "libcoll/base/util.h"
#include "libcoll/reduce/reduce.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int rank, connection;
static atomic_uint *flags; /* both in one cache line, which then moves only once each way */

static simd_level_t level;
static void (*copy)(void *to, const void *from, size_t count);

static void copy_by_memcpy(void *to, const void *from, size_t count)
{
    memcpy(to, from, count * sizeof(float));
}

static void copy_by_streaming(void *to, const void *from, size_t count)
{
    reduce_stream_copy(level, to, from, count * sizeof(float));
}

/* Two streams each way keep more lines in flight: both halves get the sum of both. */
static void add_halves(void *to, const void *from, size_t count, unsigned stores)
{
    size_t half = count / 2;
    reduce_many(&(reducer_t){level, COLL_FLOAT32, COLL_SUM, 1}, (void *[]){to, (float *)to + half},
                2, (const void *[]){from, (const float *)from + half}, 2, half,
                REDUCE_FINISH | stores);
}

static void copy_by_halves(void *to, const void *from, size_t count)
{
    add_halves(to, from, count, 0);
}

static void copy_by_streamed_halves(void *to, const void *from, size_t count)
{
    add_halves(to, from, count, REDUCE_STREAM);
}

static void *huge_memory(size_t bytes)
{
    void *memory = aligned_alloc(2 * MIB, round_up(bytes, 2 * MIB));
    if (!memory)
        errx(1, "out of memory for a buffer of %zu bytes", bytes);
    madvise(memory, round_up(bytes, 2 * MIB), MADV_HUGEPAGE);
    return memory;
}

static void call_in_node(const call_t *c)
{
    static unsigned turn;
    if (c->collective != BARRIER) {
        if (c->send != c->recv)
            copy(c->recv, c->send, c->count);
        return;
    }
    atomic_store_explicit(&flags[rank], ++turn, memory_order_release);
    while (atomic_load_explicit(&flags[!rank], memory_order_acquire) == turn - 1)
        ;
}

static size_t moved(ssize_t result)
{
    if (result == 0 || (result < 0 && errno != EAGAIN))
        err(1, "the connection failed");
    return result > 0 ? result : 0;
}

static void exchange(const char *out, size_t out_bytes, char *in, size_t in_bytes)
{
    for (size_t sent = 0, received = 0; sent < out_bytes || received < in_bytes;) {
        if (sent < out_bytes)
            sent += moved(send(connection, out + sent, out_bytes - sent, MSG_DONTWAIT));
        if (received < in_bytes)
            received += moved(recv(connection, in + received, in_bytes - received, MSG_DONTWAIT));
    }
}

static void call_over_tcp(const call_t *c)
{
    size_t bytes = c->count * sizeof(float);
    if (c->collective == BARRIER)
        exchange("", 1, &(char){0}, 1);
    else if (c->collective == BROADCAST)
        exchange(c->send, rank == 0 ? bytes : 0, c->recv, rank == 0 ? 0 : bytes);
    else
        exchange(c->send, bytes, c->recv, bytes);
}

static void map_flags(const char *path)
{
    int file = open(path, O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, getpagesize()) != 0)
        err(1, "%s", path);
    flags = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (flags == MAP_FAILED)
        err(1, "%s", path);
}

static void connect_ranks(const char *host, const char *port)
{
    struct sockaddr_in address = {AF_INET, htons(atoi(port)), {inet_addr(host)}, {0}};
    connection = socket(AF_INET, SOCK_STREAM, 0);
    if (rank == 0) {
        setsockopt(connection, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        if (bind(connection, (struct sockaddr *)&address, sizeof address) != 0 ||
            listen(connection, 1) != 0 || (connection = accept(connection, NULL, NULL)) < 0)
            err(1, "%s:%s", host, port);
    } else {
        for (int tries = 0; connect(connection, (struct sockaddr *)&address, sizeof address);
             tries++) {
            if (tries == 3000)
                err(1, "%s:%s", host, port);
            usleep(10000);
        }
    }
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3)
        errx(2, "usage: worker-limit memcpy | streaming | halves | streamed-halves | ADDRESS PORT");
    worker_begin();
    rank = worker_rank();
    level = reduce_level(SIMD_AVX512);
    copy = strcmp(argv[1], "memcpy") == 0      ? copy_by_memcpy
           : strcmp(argv[1], "streaming") == 0 ? copy_by_streaming
           : strcmp(argv[1], "halves") == 0    ? copy_by_halves
                                               : copy_by_streamed_halves;
    if (argc == 2)
        map_flags("flags");
    else
        connect_ranks(argv[1], argv[2]);
    worker_serve(&(library_t){rank, 2, argc == 2 ? call_in_node : call_over_tcp, huge_memory, free},
                 "");
    return 0;
}
