#include "libcoll/socket/contact.h"

#include "libcoll/base/error.h"
#include "libcoll/base/net.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

void contact_add(contact_t *contact, int family, const void *bytes)
{
    if (contact->count == CONTACT_ADDRESSES)
        return;
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    size_t size = family == AF_INET ? 4 : 16;
    memcpy(address.s6_addr + 16 - size, bytes, size);
    contact->addresses[contact->count++] = address;
}

coll_status_t contact_create(contact_t *contact, const char *net)
{
    *contact = (contact_t){.pid = getpid()};
    gethostname(contact->host, HOST_BYTES - 1);
    if (getrandom(contact->nonce, NONCE_BYTES, 0) != NONCE_BYTES)
        return error_set(COLL_ERR_RESOURCE, "cannot get random bytes: %m");
    net_address_t *addresses;
    int count;
    coll_status_t status = net_list(net, &addresses, &count);
    if (status)
        return status;
    for (int loopback = 0; loopback < 2; loopback++)
        for (int i = 0; i < count; i++)
            if (addresses[i].loopback == loopback)
                contact_add(contact, addresses[i].family, addresses[i].bytes);
    free(addresses);
    return COLL_OK;
}

void contact_keep_loopback(contact_t *contact)
{
    contact->count = 0;
    memset(contact->addresses, 0, sizeof contact->addresses);
    contact_add(contact, AF_INET, &(uint32_t){htonl(INADDR_LOOPBACK)});
}

contact_t contact_seen_from(const contact_t *theirs, const contact_t *mine)
{
    contact_t contact = *theirs;
    if (memcmp(theirs->addresses, mine->addresses, sizeof mine->addresses) == 0)
        contact_keep_loopback(&contact);
    return contact;
}

socket_address_t contact_socket_address(const struct in6_addr *address, uint16_t port)
{
    socket_address_t result = {.v6 = {AF_INET6, htons(port), .sin6_addr = *address}};
    if (IN6_IS_ADDR_V4MAPPED(address))
        result.v4 = (struct sockaddr_in){AF_INET, htons(port), {address->s6_addr32[3]}, {0}};
    return result;
}

bool contact_decode(contact_t *contact, const void *bytes, size_t size)
{
    if (size != sizeof *contact)
        return false;
    memmove(contact, bytes, size);
    return contact->count >= 1 && contact->count <= CONTACT_ADDRESSES &&
           memchr(contact->host, 0, HOST_BYTES);
}

const char *contact_describe(const contact_t *contact, int index, char text[ADDRESS_TEXT_BYTES])
{
    const struct in6_addr *address = &contact->addresses[index];
    bool old = IN6_IS_ADDR_V4MAPPED(address);
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(old ? AF_INET : AF_INET6, address->s6_addr + (old ? 12 : 0), host, sizeof host);
    snprintf(text, ADDRESS_TEXT_BYTES, old ? "%s:%u" : "[%s]:%u", host, contact->port);
    return text;
}
