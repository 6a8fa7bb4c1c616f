#include "libcoll/tools/check/links.h"

#include "libcoll/base/util.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    PINGS = 200,
    FIRST_BYTES = 64 * 1024,
    MOST_BYTES = 4 * 1024 * 1024,
    TRANSFERS = 10,
    ATTEMPTS = 3,         /* a link is slow only if it stays so when the others are quiet */
    NARROWER = 4,         /* the factors by which a link must be worse than its like */
    NARROWER_INSIDE = 20, /* healthy cores differ severalfold, by the caches that they share */
    LATER = 10,
    MOST_NAMED = 8,
    END = -1,
};

static const double seconds_per_link = 0.2;
static const double latency_noise = 500e-6;

typedef struct {
    coll_comm_t *comm;
    int rank, size;
    char *payload;
    link_t *links;
    double *sorted;
} ring_t;

/* Announces `bytes`, sends them, and waits for the next rank's receipt. */
static coll_status_t round_trip(const ring_t *ring, int64_t bytes, double *seconds)
{
    int next = (ring->rank + 1) % ring->size;
    double start = clock_seconds();
    coll_status_t status = coll_send(ring->comm, &bytes, 1, COLL_INT64, next, 0);
    if (status == COLL_OK && bytes > 0)
        status = coll_send(ring->comm, ring->payload, bytes, COLL_UINT8, next, 0);
    if (status == COLL_OK)
        status = coll_recv(ring->comm, &bytes, 1, COLL_INT64, next, 0);
    *seconds = clock_seconds() - start;
    return status;
}

static coll_status_t echo(const ring_t *ring)
{
    int previous = (ring->rank + ring->size - 1) % ring->size;
    coll_status_t status = COLL_OK;
    for (int64_t bytes = 0; status == COLL_OK && bytes != END;) {
        status = coll_recv(ring->comm, &bytes, 1, COLL_INT64, previous, 0);
        if (status == COLL_OK && bytes > 0)
            status = coll_recv(ring->comm, ring->payload, min_size(bytes, MOST_BYTES), COLL_UINT8,
                               previous, 0);
        if (status == COLL_OK)
            status = coll_send(ring->comm, &bytes, 1, COLL_INT64, previous, 0);
    }
    return status;
}

/* Keeps the best figures, since other load can only make them worse. */
static coll_status_t probe(const ring_t *ring)
{
    link_t *link = &ring->links[ring->rank];
    double seconds, best = 0;
    coll_status_t status = round_trip(ring, 0, &seconds); /* connects */
    double deadline = clock_seconds() + seconds_per_link / 2;
    for (int i = 0; status == COLL_OK && i < PINGS && (i == 0 || clock_seconds() < deadline); i++) {
        status = round_trip(ring, 0, &seconds);
        link->latency = fmin(link->latency, seconds / 2);
    }
    deadline = clock_seconds() + seconds_per_link;
    int64_t bytes = FIRST_BYTES / 4;
    for (int i = 0; status == COLL_OK && i < TRANSFERS && (i == 0 || clock_seconds() < deadline);
         i++) {
        if (bytes < MOST_BYTES) { /* only the largest size counts: smaller ones fit in buffers */
            bytes *= 4;
            best = 0;
        }
        status = round_trip(ring, bytes, &seconds);
        best = fmax(best, (double)bytes / seconds);
    }
    link->bandwidth = fmax(link->bandwidth, best);
    if (status == COLL_OK)
        status = round_trip(ring, END, &seconds);
    if (status != COLL_OK)
        return status;
    return coll_peer_transport(ring->comm, (ring->rank + 1) % ring->size, link->transport,
                               sizeof link->transport);
}

/* Links of one turn share no rank. An odd ring needs a third turn, for its last link. */
static int turn_of(const ring_t *ring, int link)
{
    return link == ring->size - 1 && link % 2 == 0 ? 2 : link % 2;
}

static coll_status_t measure_suspects(const ring_t *ring)
{
    int previous = (ring->rank + ring->size - 1) % ring->size;
    coll_status_t status = COLL_OK;
    for (int turn = 0; status == COLL_OK && turn < 3; turn++) {
        if (turn_of(ring, ring->rank) == turn && ring->links[ring->rank].slow)
            status = probe(ring);
        else if (turn_of(ring, previous) == turn && ring->links[previous].slow)
            status = echo(ring);
        if (status == COLL_OK)
            status = coll_barrier(ring->comm);
    }
    if (status != COLL_OK)
        return status;
    return coll_allgather(ring->comm, ring->links, ring->links, sizeof *ring->links, COLL_UINT8);
}

static bool inside_node(const ring_t *ring, int link)
{
    return ring->links[link].node == ring->links[(link + 1) % ring->size].node;
}

static int ascending(const void *left, const void *right)
{
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* The better quartile of the links inside nodes or between them: one bad node spoils two links. */
static double typical(const ring_t *ring, bool inside, bool bandwidth)
{
    size_t count = 0;
    for (int i = 0; i < ring->size; i++)
        if (inside_node(ring, i) == inside)
            ring->sorted[count++] = bandwidth ? ring->links[i].bandwidth : ring->links[i].latency;
    qsort(ring->sorted, count, sizeof *ring->sorted, ascending);
    return ring->sorted[bandwidth ? count * 3 / 4 : (max_size(count, 1) - 1) / 4];
}

static int mark_slow(const ring_t *ring)
{
    int slow = 0;
    for (int inside = 0; inside < 2; inside++) {
        double narrow = typical(ring, inside, true) / (inside ? NARROWER_INSIDE : NARROWER);
        double late = typical(ring, inside, false) * LATER + latency_noise;
        for (int i = 0; i < ring->size; i++) {
            link_t *link = &ring->links[i];
            if (inside_node(ring, i) == inside)
                slow += link->slow = link->bandwidth < narrow || link->latency > late;
        }
    }
    return slow;
}

static void report(const ring_t *ring, int slow)
{
    report_links(ring->links, ring->size);
    char list[1024] = "";
    for (int i = 0, named = 0; i < ring->size && named < MOST_NAMED; i++) {
        int next = (i + 1) % ring->size;
        if (ring->links[i].slow)
            text_append(list, sizeof list, "%srank %d on %s to rank %d on %s", named++ ? ", " : "",
                        i, ring->links[i].host, next, ring->links[next].host);
    }
    if (slow == 0)
        report_pass("links", "none of %d is far slower than its like", ring->size);
    else if (ring->rank == 0)
        report_failure(
            "links",
            "the whole ring runs at the pace of its slowest link: leave out the node with srun "
            "--exclude, or choose another network with --ddp-net, and tell the site's admins",
            "far slower than their like, %d of %d: %s%s", slow, ring->size, list,
            slow > MOST_NAMED ? ", ..." : "");
}

static coll_status_t measure(coll_comm_t *comm, const identity_t *self, ring_t *ring, int *slow)
{
    int size = *slow = coll_size(comm);
    *ring = (ring_t){comm,
                     coll_rank(comm),
                     size,
                     malloc(MOST_BYTES),
                     calloc(size, sizeof(link_t)),
                     calloc(size, sizeof(double))};
    if (!ring->payload || !ring->links || !ring->sorted)
        errx(1, "out of memory");
    memset(ring->payload, 1, MOST_BYTES);
    for (int i = 0; i < size; i++) {
        ring->links[i] = (link_t){.latency = INFINITY, .node = self->node, .slow = true};
        memcpy(ring->links[i].host, self->host, sizeof self->host);
    }
    coll_status_t status = COLL_OK;
    for (int attempt = 0; status == COLL_OK && *slow > 0 && attempt < ATTEMPTS; attempt++) {
        status = measure_suspects(ring);
        *slow = mark_slow(ring);
    }
    return status;
}

static void free_ring(const ring_t *ring)
{
    free(ring->payload);
    free(ring->links);
    free(ring->sorted);
}

coll_status_t links_check(coll_comm_t *comm, const identity_t *self, bool *even)
{
    if (coll_size(comm) == 1) {
        report_pass("links", "one rank has none");
        return COLL_OK;
    }
    ring_t ring;
    int slow;
    coll_status_t status = measure(comm, self, &ring, &slow);
    if (status == COLL_OK)
        report(&ring, slow);
    *even &= slow == 0;
    free_ring(&ring);
    return status;
}

coll_status_t links_find_slowest(coll_comm_t *comm, const identity_t *self, link_t ends[2],
                                 double *usual)
{
    ring_t ring;
    int slow, slowest = 0;
    coll_status_t status = measure(comm, self, &ring, &slow);
    for (int i = 0; i < ring.size; i++)
        if (ring.links[i].bandwidth < ring.links[slowest].bandwidth)
            slowest = i;
    ends[0] = ring.links[slowest];
    ends[1] = ring.links[slowest + 1 < ring.size ? slowest + 1 : 0];
    *usual = typical(&ring, inside_node(&ring, slowest), true);
    free_ring(&ring);
    return status;
}
