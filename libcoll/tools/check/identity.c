#include "libcoll/tools/check/identity.h"

#include "libcoll/tools/check/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_RANKS = 1 << 16 };

static const char tag[] = "ddp-check " DDP_VERSION;
static const char *const common_names[COMMON_VARIABLES] = {
    "MASTER_ADDR",      "MASTER_PORT", "WORLD_SIZE",      "NNODES",
    "GROUP_WORLD_SIZE", "DDP_RUN_ID",  "DDP_INIT_METHOD", "JAX_COORDINATOR_ADDRESS",
    "COLL_PORT"};

static const char launch_cure[] =
    "start it as `srun --ddp ddp-check`, or without the plugin as `srun ddp-run ddp-check`";
static const char override_cure[] =
    "remove what changes the variable after srun has set it: a wrapper script, a shell's "
    "start-up file, a task prolog or a container's entry point";

static bool read_text(const identity_t *self, const char *name, char value[VALUE_BYTES])
{
    const char *text = getenv(name);
    if (text && !text_trim(value, VALUE_BYTES, text, strlen(text)))
        return report_failure("variables", override_cure, "%s on %s is longer than %d bytes", name,
                              self->host, VALUE_BYTES - 1);
    return true;
}

static bool read_required(const identity_t *self, const char *name, char value[VALUE_BYTES])
{
    return read_text(self, name, value) &&
           (value[0] ||
            report_failure("variables", launch_cure, "%s is not set on %s", name, self->host));
}

static bool read_number(const identity_t *self, const char *name, uint32_t low, uint32_t high,
                        uint32_t *number)
{
    char text[VALUE_BYTES] = "";
    return read_required(self, name, text) &&
           (text_number(text, low, high, number) ||
            report_failure("variables", override_cure,
                           "%s is '%s' on %s, not a number from %u to %u", name, text, self->host,
                           low, high));
}

bool identity_read(identity_t *self)
{
    memset(self, 0, sizeof *self);
    memcpy(self->tag, tag, sizeof tag);
    gethostname(self->host, sizeof self->host - 1);
    for (int i = 0; i < COMMON_VARIABLES; i++)
        if (!(i == 0 ? read_required : read_text)(self, common_names[i], self->common[i]))
            return false;
    uint32_t group;
    return read_number(self, "MASTER_PORT", 1, UINT16_MAX, &self->port) &&
           read_number(self, "WORLD_SIZE", 1, MOST_RANKS, &self->size) &&
           read_number(self, "RANK", 0, self->size - 1, &self->rank) &&
           read_number(self, "LOCAL_WORLD_SIZE", 1, self->size, &self->local_size) &&
           read_number(self, "LOCAL_RANK", 0, self->local_size - 1, &self->local_rank) &&
           read_number(self, "NNODES", 1, self->size, &self->nodes) &&
           read_number(self, "NODE_RANK", 0, self->nodes - 1, &self->node) &&
           (!getenv("GROUP_RANK") ||
            read_number(self, "GROUP_RANK", self->node, self->node, &group));
}

bool identity_accept(identity_t *received)
{
    received->host[sizeof received->host - 1] = '\0';
    for (int i = 0; i < COMMON_VARIABLES; i++)
        received->common[i][VALUE_BYTES - 1] = '\0';
    return memcmp(received->tag, tag, sizeof tag) == 0 && received->rank < received->size;
}

bool identities_agree(const identity_t *all, uint32_t count)
{
    for (const identity_t *other = all + 1; other < all + count; other++)
        for (int i = 0; i < COMMON_VARIABLES; i++)
            if (strcmp(all->common[i], other->common[i]) != 0)
                return report_failure("variables", override_cure,
                                      "%s is '%s' for rank %u on %s, but '%s' for rank %u on %s",
                                      common_names[i], all->common[i], all->rank, all->host,
                                      other->common[i], other->rank, other->host);
    return true;
}

static int by_rank(const void *left, const void *right)
{
    const identity_t *a = left, *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static int by_node(const void *left, const void *right)
{
    const identity_t *a = left, *b = right;
    if (a->node != b->node)
        return a->node > b->node ? 1 : -1;
    return (a->local_rank > b->local_rank) - (a->local_rank < b->local_rank);
}

static bool clash(const identity_t *a, const identity_t *b, const char *what)
{
    return report_failure("variables", override_cure, "rank %u on %s and rank %u on %s have %s",
                          a->rank, a->host, b->rank, b->host, what);
}

static bool node_fits(const identity_t *first, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++) {
        if (strcmp(first->host, first[i].host) != 0)
            return clash(first, &first[i], "the same NODE_RANK");
        if (first[i - 1].local_rank == first[i].local_rank)
            return clash(&first[i - 1], &first[i], "the same LOCAL_RANK");
    }
    for (const identity_t *one = first; one < first + count; one++)
        if (one->local_size != count)
            return report_failure(
                "variables", override_cure,
                "LOCAL_WORLD_SIZE is %u for rank %u on %s, but %u ranks have its NODE_RANK",
                one->local_size, one->rank, one->host, count);
    return true;
}

bool identities_fit(identity_t *all, uint32_t count)
{
    qsort(all, count, sizeof *all, by_rank);
    for (uint32_t i = 1; i < count; i++)
        if (all[i - 1].rank == all[i].rank)
            return clash(&all[i - 1], &all[i], "the same RANK");
    qsort(all, count, sizeof *all, by_node);
    uint32_t nodes = 0;
    for (uint32_t first = 0, end = 0; first < count; first = end, nodes++) {
        while (end < count && all[end].node == all[first].node)
            end++;
        if (!node_fits(&all[first], end - first))
            return false;
    }
    return nodes == all->nodes ||
           report_failure("variables", override_cure, "NNODES is %u, but NODE_RANK has %u values",
                          all->nodes, nodes);
}
