#include "libcoll/transport/devices.h"

#include "libcoll/base/util.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

typedef enum { CLAIMED_TWICE, ROUTED, SHARED } reach_t;

static uint32_t hash_prefix(const net_address_t *address, int bits)
{
    uint8_t bytes[sizeof address->bytes];
    memcpy(bytes, address->bytes, sizeof bytes);
    net_mask(bytes, bits);
    return (uint32_t)hash_bytes((uint64_t)address->family, bytes, sizeof bytes) | 1;
}

void devices_card(const net_address_t *addresses, int count, uint64_t host, devices_card_t *card)
{
    *card = (devices_card_t){.host = host};
    for (int i = 0, used = 0; i < count && used < CARD_ADDRESSES; i++) {
        if (addresses[i].loopback)
            continue;
        card->entries[used].address = hash_prefix(&addresses[i], 128);
        card->entries[used++].subnet = hash_prefix(&addresses[i], addresses[i].prefix_bits);
    }
}

static reach_t reach_of(const net_address_t *address, uint64_t host, const devices_card_t *cards,
                        int card_count)
{
    uint32_t own = hash_prefix(address, 128), subnet = hash_prefix(address, address->prefix_bits);
    reach_t reach = SHARED;
    for (const devices_card_t *card = cards; card < cards + card_count; card++) {
        bool on_subnet = card->host == host;
        for (int i = 0; card->host != host && i < CARD_ADDRESSES; i++) {
            if (card->entries[i].address == own)
                return CLAIMED_TWICE;
            on_subnet |= card->entries[i].subnet == subnet;
        }
        if (!on_subnet)
            reach = ROUTED;
    }
    return reach;
}

void devices_add(devices_t *devices, const char *name)
{
    size_t used = strlen(devices->names);
    if (used + strlen(name) + 2 <= sizeof devices->names)
        snprintf(devices->names + used, sizeof devices->names - used, "%s%s", used ? "," : "",
                 name);
}

void devices_choose(const net_address_t *addresses, int count, uint64_t host,
                    const devices_card_t *cards, int card_count, devices_t *devices)
{
    const char *loopback = NULL;
    for (int i = 0; i < count; i++)
        if (addresses[i].loopback)
            loopback = addresses[i].interface;
    bool one_host = true;
    for (int i = 0; i < card_count; i++)
        one_host &= cards[i].host == host;

    *devices = (devices_t){0};
    for (int wanted = SHARED; wanted >= CLAIMED_TWICE && !(one_host && loopback); wanted--) {
        for (int i = 0; i < count; i++) {
            bool ipv6 = addresses[i].family == AF_INET6;
            /* UCX uses one family for all devices, and IPv4 is listed first. */
            if (addresses[i].loopback || (devices->names[0] && ipv6 != devices->ipv6) ||
                (int)reach_of(&addresses[i], host, cards, card_count) != wanted)
                continue;
            devices->ipv6 = ipv6;
            devices_add(devices, addresses[i].interface);
        }
        if (devices->names[0])
            break;
    }
    /* Each device costs a system call in every poll, and the others reach this host too. */
    if (loopback && !devices->names[0])
        devices_add(devices, loopback);
}
