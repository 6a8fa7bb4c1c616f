#include "libcoll/transport/ping.h"

#include "libcoll/base/util.h"
#include "libcoll/transport/ucx_log.h"
#include "libcoll/transport/ucx_site.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uct/api/uct.h>

/* Larger than any usual MTU. */
enum { MOST_BYTES = 16 * 1024, GREETING = 1 };

typedef struct {
    uint64_t token;
    uct_ep_h endpoint; /* NULL on the second side if both are one rank */
    bool sent, heard, failed;
} side_t;

struct ping {
    vigil_t *vigil;
    ucs_async_context_t *async;
    uct_worker_h worker;
    uct_md_h domain;
    uct_iface_h interface;
    uint64_t token;
    size_t bytes;
    side_t sides[SIDES];
};

static ucs_status_t on_greeting(void *argument, void *data, size_t bytes, unsigned flags)
{
    ping_t *ping = argument;
    uint64_t token = 0;
    (void)flags;
    memcpy(&token, data, min_size(bytes, sizeof token));
    for (side_t *side = ping->sides; side < ping->sides + SIDES; side++)
        side->heard |= token == side->token;
    return UCS_OK;
}

static ucs_status_t on_error(void *argument, uct_ep_h endpoint, ucs_status_t status)
{
    ping_t *ping = argument;
    (void)status;
    for (side_t *side = ping->sides; side < ping->sides + SIDES; side++)
        side->failed |= side->endpoint == endpoint;
    return UCS_OK;
}

static bool open_domain(ping_t *ping, const char *kind, const char *name, bool ipv6)
{
    uct_component_h *components;
    unsigned count;
    if (uct_query_components(&components, &count) != UCS_OK)
        return false;
    for (unsigned i = 0; i < count && !ping->domain; i++) {
        uct_component_attr_t component = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
        uct_md_config_t *config;
        if (uct_component_query(components[i], &component) != UCS_OK ||
            strcmp(component.name, kind) != 0 ||
            uct_md_config_read(components[i], NULL, NULL, &config) != UCS_OK)
            continue;
        if (ipv6 && !ucx_site_sets("TCP_AF_PRIO") &&
            uct_config_modify(config, "TCP_AF_PRIO", "inet6,inet") != UCS_OK)
            uct_config_modify(config, "AF_PRIO", "inet6,inet");
        if (uct_md_open(components[i], name, config, &ping->domain) != UCS_OK)
            ping->domain = NULL;
        uct_config_release(config);
    }
    uct_release_component_list(components);
    return ping->domain;
}

/* Each release knows some of these names. */
static void configure(uct_iface_config_t *config)
{
    static const char *const settings[][2] = {{"IB_RX_QUEUE_LEN", "64"},
                                              {"IB_RX_BUFS_GROW", "64"},
                                              {"IB_TX_BUFS_GROW", "16"},
                                              {"TCP_CONN_NB", "y"},
                                              {"CONN_NB", "y"}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        uct_config_modify(config, settings[i][0], settings[i][1]);
}

static bool open_interface(ping_t *ping, const char *transport, const char *device)
{
    uct_iface_params_t params = {
        .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                      UCT_IFACE_PARAM_FIELD_ERR_HANDLER | UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG,
        .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
        .mode.device = {transport, device},
        .err_handler_arg = ping,
        .err_handler = on_error};
    uct_iface_config_t *config;
    if (ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &ping->async) != UCS_OK ||
        uct_worker_create(ping->async, UCS_THREAD_MODE_SINGLE, &ping->worker) != UCS_OK ||
        uct_md_iface_config_read(ping->domain, transport, NULL, NULL, &config) != UCS_OK)
        return false;
    configure(config);
    if (uct_iface_open(ping->domain, ping->worker, &params, config, &ping->interface) != UCS_OK)
        ping->interface = NULL;
    uct_config_release(config);
    return ping->interface;
}

static bool listen_for_greetings(ping_t *ping, ping_card_t *card)
{
    uct_iface_attr_t facts;
    if (uct_iface_query(ping->interface, &facts) != UCS_OK ||
        facts.device_addr_len > sizeof card->device ||
        facts.iface_addr_len > sizeof card->interface ||
        uct_iface_get_device_address(ping->interface, (void *)card->device) != UCS_OK ||
        uct_iface_get_address(ping->interface, (void *)card->interface) != UCS_OK ||
        uct_iface_set_am_handler(ping->interface, GREETING, on_greeting, ping, 0) != UCS_OK)
        return false;
    ping->bytes = min_size(facts.cap.am.max_bcopy, MOST_BYTES);
    uct_iface_progress_enable(ping->interface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    return true;
}

/* Every kind of RDMA port has datagrams, over which UCX also sets up its other transports. */
ping_t *ping_open(const devices_t *devices, bool rdma, uint64_t token, vigil_t *vigil,
                  ping_card_t *card)
{
    char device[64], adapter[64];
    snprintf(device, sizeof device, "%.*s", (int)strcspn(devices->names, ","), devices->names);
    snprintf(adapter, sizeof adapter, "%.*s", (int)strcspn(device, ":"), device);
    *card = (ping_card_t){0};
    ping_t *ping = calloc(1, sizeof *ping);
    if (!ping)
        return NULL;
    *ping = (ping_t){vigil, .token = token};
    ucx_enter(vigil);
    bool open = open_domain(ping, rdma ? "ib" : "tcp", rdma ? adapter : "tcp", devices->ipv6) &&
                open_interface(ping, rdma ? "ud_verbs" : "tcp", device) &&
                listen_for_greetings(ping, card);
    ucx_leave();
    card->token = open ? token : 0;
    if (open)
        return ping;
    ping_close(ping);
    return NULL;
}

static bool call(ping_t *ping, side_t *side, const ping_card_t *card)
{
    uct_ep_params_t params = {.field_mask = UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_DEV_ADDR |
                                            UCT_EP_PARAM_FIELD_IFACE_ADDR,
                              .iface = ping->interface,
                              .dev_addr = (const void *)card->device,
                              .iface_addr = (const void *)card->interface};
    if (card->token &&
        uct_iface_is_reachable(ping->interface, params.dev_addr, params.iface_addr) &&
        uct_ep_create(&params, &side->endpoint) == UCS_OK)
        return true;
    side->endpoint = NULL;
    return false;
}

void ping_aim(ping_t *ping, const ping_card_t *before, const ping_card_t *after)
{
    if (!ping)
        return;
    side_t *sides = ping->sides;
    sides[BEFORE].token = before->token;
    sides[AFTER].token = after->token;
    ucx_enter(ping->vigil);
    sides[BEFORE].failed = !call(ping, &sides[BEFORE], before);
    if (after->token != before->token)
        sides[AFTER].failed = !call(ping, &sides[AFTER], after);
    ucx_leave();
}

static size_t greet(void *packet, void *argument)
{
    const ping_t *ping = argument;
    memset(packet, 0, ping->bytes);
    memcpy(packet, &ping->token, sizeof ping->token);
    return ping->bytes;
}

bool ping_advance(ping_t *ping)
{
    if (!ping)
        return true;
    bool finished = true;
    ucx_enter(ping->vigil);
    /* uct_worker_progress is inline, and crashes on a newer UCX than it was compiled for. */
    uct_iface_progress(ping->interface);
    for (side_t *side = ping->sides; side < ping->sides + SIDES; side++) {
        if (!side->endpoint || side->failed)
            continue;
        side->sent = side->sent || uct_ep_am_bcopy(side->endpoint, GREETING, greet, ping, 0) >= 0;
        finished &= side->sent && side->heard;
    }
    ucx_leave();
    return finished;
}

unsigned ping_heard(const ping_t *ping)
{
    return ping ? ping->sides[BEFORE].heard << BEFORE | ping->sides[AFTER].heard << AFTER : 0;
}

void ping_close(ping_t *ping)
{
    if (!ping)
        return;
    ucx_enter(ping->vigil);
    for (side_t *side = ping->sides; side < ping->sides + SIDES; side++)
        if (side->endpoint)
            uct_ep_destroy(side->endpoint);
    if (ping->interface)
        uct_iface_close(ping->interface);
    if (ping->worker)
        uct_worker_destroy(ping->worker);
    if (ping->async)
        ucs_async_context_destroy(ping->async);
    if (ping->domain)
        uct_md_close(ping->domain);
    ucx_leave();
    ucx_forget_complaint();
    free(ping);
}
