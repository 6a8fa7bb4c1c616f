#include "libcoll/world/network.h"

#include "libcoll/base/locked.h"
#include "libcoll/transport/locals.h"
#include "libcoll/world/offer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* All that ranks tell each other where there is only one way between them. */
typedef struct {
    devices_card_t addresses;
    uint8_t ports, slower_ports, networks, unopened, cannot_pin;
} greeting_t;

static coll_status_t out_of_memory(void)
{
    return error_set(COLL_ERR_RESOURCE, "out of memory for a communicator");
}

static coll_status_t choose_interfaces(const char *net, const devices_card_t *cards, int count,
                                       devices_t *devices)
{
    net_address_t *addresses;
    int address_count;
    coll_status_t status = net_list(net, &addresses, &address_count);
    if (status)
        return status;
    devices_choose(addresses, address_count, locals_host(), cards, count, devices);
    free(addresses);
    return COLL_OK;
}

static int count_networks(const char *list)
{
    char item[NET_ITEM_BYTES];
    int count = 0;
    while (net_next(&list, item))
        count++;
    return count;
}

/* Sets `all` to the networks that every rank has, and to the rest that any has. */
static coll_status_t greet(world_t *world, const char *net, const ports_t *ports,
                           devices_card_t *cards, greeting_t *all)
{
    net_address_t *addresses;
    int count, size = world->topology.size;
    coll_status_t status = net_list(net, &addresses, &count);
    if (status)
        return status;
    memset(all, 0, sizeof *all);
    devices_card(addresses, count, locals_host(), &all->addresses);
    free(addresses);
    all->ports = (uint8_t)ports->fastest.count;
    all->slower_ports = (uint8_t)ports->slower.count;
    all->networks = ports->named ? 0 : (uint8_t)count_networks(net);
    all->unopened = ports->unopened;
    all->cannot_pin = !locked_ports(ports->locked_limit);
    greeting_t *greetings = calloc((size_t)size, sizeof *greetings);
    status = greetings ? control_allgather(world->engine.control, all, sizeof *all, greetings)
                       : out_of_memory();
    for (int rank = 0; !status && rank < size; rank++) {
        cards[rank] = greetings[rank].addresses;
        all->ports |= greetings[rank].ports;
        all->slower_ports |= greetings[rank].slower_ports;
        all->cannot_pin |= greetings[rank].cannot_pin;
        all->unopened |= greetings[rank].unopened;
        all->networks = (uint8_t)min_size(all->networks, greetings[rank].networks);
    }
    free(greetings);
    return status;
}

static coll_status_t try_networks(world_t *world, const char *list, const devices_card_t *cards)
{
    offer_t offer = {.locked_limit = SIZE_MAX};
    for (char item[NET_ITEM_BYTES]; net_next(&list, item);) {
        coll_status_t status =
            choose_interfaces(item, cards, world->topology.size, &offer.at[offer.count++].devices);
        if (status)
            return status;
    }
    return offer_agree(world, &offer);
}

static coll_status_t try_ports(world_t *world, const ports_t *ports, const port_set_t *set)
{
    rails_t *rails = &world->engine.fabric.rails;
    offer_t offer = {set->count, true, ports->unopened, .locked_limit = ports->locked_limit};
    memcpy(offer.at, set->at, sizeof offer.at);
    coll_status_t status = offer_agree(world, &offer);
    if (rails->count && set->surplus)
        error_append(
            rails->warning, sizeof rails->warning,
            "%sOnly the first %d of %d RDMA ports count; choose them with UCX_NET_DEVICES.",
            rails->warning[0] ? " " : "", set->count, set->count + set->surplus);
    return status;
}

static coll_status_t choose_rails(world_t *world, const char *net, devices_card_t *cards)
{
    fabric_t *fabric = &world->engine.fabric;
    rails_t *rails = &fabric->rails;
    ports_t ports;
    greeting_t all;
    ports_survey(control_vigil(fabric->control), &ports);
    coll_status_t status = greet(world, net, &ports, cards, &all);
    if (!status)
        status = choose_interfaces(net, cards, world->topology.size, &fabric->interfaces);
    if (!status && (all.ports || all.unopened))
        status = try_ports(world, &ports, &ports.fastest);
    if (!status && !rails->count && all.slower_ports && !all.unopened && !all.cannot_pin)
        status = try_ports(world, &ports, ports.slower.count ? &ports.slower : &ports.fastest);
    if (status || rails->count)
        return status;
    if (!ports.has_tcp)
        return error_set(COLL_ERR_TRANSPORT, "%s UCX's settings allow no TCP instead.",
                         rails->warning);
    if (rails->warning[0])
        error_append(rails->warning, sizeof rails->warning,
                     " Using TCP instead of RDMA, which is much slower; UCX_TLS=^ib chooses that "
                     "without this warning.");
    if (all.networks > 1)
        status = try_networks(world, net, cards);
    if (!status && !rails->count)
        ports_fall_back(&ports, &fabric->interfaces, rails);
    return status;
}

/* A shrink or a second world would say the same again. */
static void warn_once(const char *warning)
{
    static _Atomic uint64_t said;
    uint64_t hash = hash_bytes(0, warning, strlen(warning));
    if (warning[0] && atomic_exchange(&said, hash) != hash)
        log_notice("%s", warning);
}

coll_status_t network_choose(world_t *world)
{
    const topology_t *topology = &world->topology;
    const char *net = world->settings.loopback ? "" : world->settings.net;
    fabric_t *fabric = &world->engine.fabric;
    rails_t *rails = &fabric->rails;
    *rails = (rails_t){.teams = 1, .rank = topology->rank, .node_of = topology->node_of};
    if (topology->nodes == 1 || world->settings.loopback)
        return choose_interfaces(net, NULL, 0, &fabric->interfaces);

    devices_card_t *cards = calloc((size_t)topology->size, sizeof *cards);
    coll_status_t status = cards ? choose_rails(world, net, cards) : out_of_memory();
    free(cards);
    for (int rail = 0; rail < rails->count; rail++)
        error_append(rails->names, sizeof rails->names, "%s%s", rail ? " " : "",
                     rails->at[rail].devices.names);
    if (!status && topology->rank == 0)
        warn_once(rails->warning);
    return status;
}
