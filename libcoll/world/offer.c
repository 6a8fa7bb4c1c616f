#include "libcoll/world/offer.h"

#include "libcoll/base/locked.h"
#include "libcoll/transport/ping.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How long a device may stay silent, if a third of the timeout is no less. */
static const double PING_SECONDS = 5;

/* What every rank knows alike. */
typedef struct {
    world_t *world;
    const offer_t *offer;
    rails_card_t *cards; /* by rank */
    uint8_t *picks;      /* see rails_match */
    int count;           /* of the rails that are left */
    int kept[MAX_RAILS]; /* their places in `picks` */
    int triers;          /* how many of each node's ranks try them */
    int shift;           /* each tries the local rank that is this much higher on the next node */
} talks_t;

#define HOST(card) (int)sizeof(card)->host, (card)->host

__attribute__((format(printf, 2, 3))) static void warn(const talks_t *talks, const char *format,
                                                       ...)
{
    char sentence[ERROR_TEXT_BYTES], *warning = talks->world->engine.fabric.rails.warning;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    error_append(warning, ERROR_TEXT_BYTES, "%s%s", warning[0] ? " " : "", sentence);
}

static int pick(const talks_t *talks, int rank, int rail)
{
    return talks->picks[rank * MAX_RAILS + talks->kept[rail]];
}

static const char *name_of(const talks_t *talks, int rank, int rail)
{
    return talks->cards[rank].names[pick(talks, rank, rail)];
}

static rails_card_t own_card(const offer_t *offer)
{
    rails_card_t card = {.locked_kib = (uint32_t)min_size(offer->locked_limit / KIB, UINT32_MAX),
                         .count = (uint8_t)offer->count,
                         .affordable =
                             (uint8_t)min_size(locked_ports(offer->locked_limit), MAX_RAILS),
                         .unopened = offer->unopened};
    cpu_set_t cpus;
    bool bound = sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    gethostname(card.host, sizeof card.host - 1);
    for (int i = 0; i < offer->count; i++) {
        const char *name = offer->at[i].devices.names;
        memcpy(card.names[i], name, strnlen(name, sizeof *card.names - 1));
        card.near |= (!bound || ports_is_near("/sys", name, &cpus)) << i;
    }
    return card;
}

static void match(talks_t *talks)
{
    const rails_card_t *cards = talks->cards, *fewest = cards, *most = cards;
    int size = talks->world->topology.size;
    for (const rails_card_t *card = cards; card < cards + size; card++) {
        if (card->count < fewest->count || card->unopened > fewest->unopened)
            fewest = card;
        most = card->count > most->count ? card : most;
    }
    talks->count = rails_match(cards, size, talks->picks);
    for (int rail = 0; rail < MAX_RAILS; rail++)
        talks->kept[rail] = rail;
    if (fewest->unopened)
        warn(talks, "%.*s has an active RDMA port that UCX cannot open; see ucx_info -d there.",
             HOST(fewest));
    for (int i = 0; !fewest->unopened && i < most->count; i++) {
        bool used = false;
        for (int rail = 0; rail < talks->count; rail++)
            used |= pick(talks, (int)(most - cards), rail) == i;
        if (!used)
            warn(talks, "Leaving out %s of %.*s: on %.*s its like is missing, down or slower.",
                 most->names[i], HOST(most), HOST(fewest));
    }
}

/* Before the ping one rail must fit; after it, all that a rank opens. */
static void afford(talks_t *talks, bool tried)
{
    const rails_card_t *poorest = talks->cards;
    for (int rank = 0; rank < talks->world->topology.size; rank++)
        if (talks->cards[rank].affordable < poorest->affordable)
            poorest = &talks->cards[rank];
    int wanted = talks->count, common = talks->world->topology.common;
    while (talks->count && (tried ? rails_opened(talks->count, common) : 1) > poorest->affordable)
        talks->count--;
    if (talks->count < wanted)
        warn(talks, "ulimit -l is %u KiB on %.*s, too little for %s; " LOCKED_CURE ".",
             poorest->locked_kib, HOST(poorest), talks->count ? "all RDMA ports" : "RDMA");
}

/* The trier that this one meets on the node before or after. */
static int neighbour(const talks_t *talks, int rank, int side)
{
    const topology_t *topology = &talks->world->topology;
    int node =
        (topology->node_of[rank] + (side == AFTER ? 1 : topology->nodes - 1)) % topology->nodes;
    int shift = side == AFTER ? talks->shift : talks->triers - talks->shift;
    return topology->by_node[topology->position[topology->leaders[node]] +
                             (topology_local_rank(topology, rank) + shift) % talks->triers];
}

/* One rank tries for its node, unless the user has given the ranks different devices. */
static int count_triers(const talks_t *talks)
{
    const topology_t *topology = &talks->world->topology;
    for (int rank = 0; rank < topology->size; rank++)
        if (memcmp(talks->cards[rank].names,
                   talks->cards[topology->leaders[topology->node_of[rank]]].names,
                   sizeof talks->cards->names) != 0)
            return topology->fewest;
    return 1;
}

static coll_status_t open_pings(const talks_t *talks, ping_t **pings, ping_card_t *cards)
{
    const topology_t *topology = &talks->world->topology;
    control_t *control = talks->world->engine.control;
    int rank = topology->rank;
    coll_status_t status = COLL_OK;
    for (int rail = 0; !status && rail < talks->count; rail++) {
        ping_card_t card = {0};
        uint64_t token = hash_step(hash_step(control_id(control), (uint64_t)rank), (uint64_t)rail);
        if (topology->local_rank < talks->triers)
            pings[rail] = ping_open(&talks->offer->at[pick(talks, rank, rail)].devices,
                                    talks->offer->rdma, token | 1, control_vigil(control), &card);
        status = control_allgather(control, &card, sizeof card, cards);
        if (!status && pings[rail])
            ping_aim(pings[rail], &cards[neighbour(talks, rank, BEFORE)],
                     &cards[neighbour(talks, rank, AFTER)]);
    }
    return status;
}

/* Returns two bits for each rail. It counts its naps, so that a stop uses up no time. */
static uint16_t run_pings(const talks_t *talks, ping_t **pings)
{
    const _Atomic int *failed = talks->world->engine.status;
    double left = fmin(PING_SECONDS, talks->world->settings.timeout / 3);
    for (bool finished = false; !finished && left > 0 && !*failed;) {
        double before = clock_seconds();
        finished = true;
        for (int rail = 0; rail < talks->count; rail++)
            finished &= ping_advance(pings[rail]);
        if (!finished)
            nanosleep(&(struct timespec){0, 200000}, NULL);
        left -= fmin(clock_seconds() - before, 0.1);
    }
    unsigned heard = 0;
    for (int rail = 0; rail < talks->count; rail++)
        heard |= ping_heard(pings[rail]) << rail * SIDES;
    return (uint16_t)heard;
}

/* Warns of the rank that has heard least, since its neighbours have each missed only that one. */
static bool has_passed(const talks_t *talks, const uint16_t *heard, int rail)
{
    const topology_t *topology = &talks->world->topology;
    enum { BOTH = 1 << BEFORE | 1 << AFTER };
    int worst = -1;
    unsigned least = BOTH;
    for (int rank = 0; rank < topology->size && least; rank++) {
        unsigned sides = heard[rank] >> rail * SIDES & BOTH;
        if (topology_local_rank(topology, rank) < talks->triers && sides != BOTH &&
            (worst < 0 || !sides)) {
            worst = rank;
            least = sides;
        }
    }
    if (worst < 0)
        return true;
    int other = neighbour(talks, worst, least & 1 << BEFORE ? AFTER : BEFORE);
    if (talks->shift) {
        warn(talks,
             "%s of %.*s does not reach %s of %.*s, so messages between unlike local ranks will "
             "fail. Give all ranks the same list of devices, which libcoll then deals out.",
             name_of(talks, worst, rail), HOST(&talks->cards[worst]), name_of(talks, other, rail),
             HOST(&talks->cards[other]));
        return true;
    }
    warn(talks, "Leaving out %s of %.*s, which hears nothing from %s of %.*s%s.",
         name_of(talks, worst, rail), HOST(&talks->cards[worst]), name_of(talks, other, rail),
         HOST(&talks->cards[other]),
         !least && topology->nodes > 2 ? " or its other neighbour" : "");
    return false;
}

static coll_status_t try_rails(talks_t *talks)
{
    size_t size = (size_t)talks->world->topology.size;
    ping_t *pings[MAX_RAILS] = {0};
    ping_card_t *cards = calloc(size, sizeof *cards);
    uint16_t *heard = calloc(size, sizeof *heard);
    coll_status_t status = cards && heard
                               ? open_pings(talks, pings, cards)
                               : error_set(COLL_ERR_RESOURCE, "out of memory for a communicator");
    if (!status) {
        uint16_t own = run_pings(talks, pings);
        status = control_allgather(talks->world->engine.control, &own, sizeof own, heard);
    }
    int kept[MAX_RAILS] = {0}, count = 0;
    for (int rail = 0; rail < talks->count; rail++) {
        ping_close(pings[rail]);
        if (!status && has_passed(talks, heard, rail))
            kept[count++] = talks->kept[rail];
    }
    memcpy(talks->kept, kept, sizeof kept);
    talks->count = count;
    free(cards);
    free(heard);
    return status;
}

static coll_status_t deal(const talks_t *talks, rails_t *rails)
{
    const topology_t *topology = &talks->world->topology;
    size_t size = (size_t)topology->size;
    rails->team_of = calloc(3, size);
    if (!rails->team_of)
        return error_set(COLL_ERR_RESOURCE, "out of memory for a communicator");
    uint8_t *near = rails->team_of + size, *teams = near + size; /* in order of nodes */
    for (size_t i = 0; i < size; i++)
        for (int rail = 0, rank = topology->by_node[i]; rail < rails->count; rail++)
            if (talks->cards[rank].near >> pick(talks, rank, rail) & 1)
                near[i] |= 1 << rail / (rails->count / rails->teams);
    for (int node = 0; node < topology->nodes; node++) {
        int first = topology->position[topology->leaders[node]];
        rails_deal(near + first, topology_node_size(topology, node), rails->teams, teams + first);
    }
    for (size_t i = 0; i < size; i++)
        rails->team_of[topology->by_node[i]] = teams[i];
    return COLL_OK;
}

static coll_status_t negotiate(talks_t *talks)
{
    rails_t *rails = &talks->world->engine.fabric.rails;
    match(talks);
    talks->triers = count_triers(talks);
    afford(talks, false);
    coll_status_t status = talks->count ? try_rails(talks) : COLL_OK;
    /* Shards need no more than that, so a job that only sums may go on. */
    talks->shift = 1;
    if (!status && talks->count && talks->triers > 1)
        status = try_rails(talks);
    afford(talks, true);
    if (status || !talks->count)
        return status;
    rails->count = talks->count;
    rails->teams = rails_teams(talks->count, talks->world->topology.common);
    rails->rdma = talks->offer->rdma;
    rails->pins = rails->rdma && locked_is_ample(talks->offer->locked_limit);
    for (int rail = 0; rail < rails->count; rail++)
        rails->at[rail] = talks->offer->at[pick(talks, rails->rank, rail)];
    return rails->count > 1 ? deal(talks, rails) : COLL_OK;
}

coll_status_t offer_agree(world_t *world, const offer_t *offer)
{
    size_t size = (size_t)world->topology.size;
    rails_card_t card = own_card(offer);
    talks_t talks = {world, offer, calloc(size, sizeof card), .picks = calloc(size, MAX_RAILS)};
    coll_status_t status =
        talks.cards && talks.picks
            ? control_allgather(world->engine.control, &card, sizeof card, talks.cards)
            : error_set(COLL_ERR_RESOURCE, "out of memory for a communicator");
    if (!status)
        status = negotiate(&talks);
    free(talks.cards);
    free(talks.picks);
    return status;
}
