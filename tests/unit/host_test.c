/* libcoll's reading of its variables, and its choice of network devices. */
#include "libcoll/base/settings.h"
#include "libcoll/transport/devices.h"

#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static coll_status_t read_with(const char *name, const char *value, settings_t *settings)
{
    setenv(name, value, 1);
    coll_status_t status = settings_read(settings);
    unsetenv(name);
    return status;
}

static void values_may_be_typed_loosely(void **state)
{
    (void)state;
    settings_t settings;
    assert_int_equal(read_with("COLL_ALGO", " Ring\r\n", &settings), COLL_OK);
    assert_int_equal(settings.algo, ALGO_RING);
    assert_int_equal(read_with("COLL_REPRODUCIBLE", "TRUE", &settings), COLL_OK);
    assert_true(settings.reproducible);
    assert_int_equal(read_with("COLL_TIMEOUT", "2.5 ", &settings), COLL_OK);
    assert_true(settings.timeout == 2.5);
    assert_int_equal(read_with("COLL_TIMEOUT", "10m", &settings), COLL_OK);
    assert_true(settings.timeout == 600);
    assert_int_equal(read_with("COLL_TIMEOUT", "00:30:00", &settings), COLL_OK);
    assert_true(settings.timeout == 1800);
    static const char *const switches[] = {"0", "1", "Off", "on", "false", "true", "no", "YES"};
    for (size_t i = 0; i < sizeof switches / sizeof *switches; i++) {
        assert_int_equal(read_with("COLL_LOG", switches[i], &settings), COLL_OK);
        assert_int_equal(settings.log, i % 2);
        assert_int_equal(read_with("COLL_REPRODUCIBLE", switches[i], &settings), COLL_OK);
        assert_int_equal(settings.reproducible, i % 2);
    }
    assert_int_equal(read_with("COLL_TIMEOUT", "", &settings), COLL_OK);
    assert_true(settings.timeout == 600);
}

static void a_bad_value_is_named(void **state)
{
    (void)state;
    static const char *const timeouts[] = {"0", "-1", "5 parsecs", "0s", "2,5", "nan", "inf", "%s"};
    settings_t settings;
    for (size_t i = 0; i < sizeof timeouts / sizeof *timeouts; i++) {
        assert_int_equal(read_with("COLL_TIMEOUT", timeouts[i], &settings), COLL_ERR_CONFIG);
        assert_non_null(strstr(coll_last_error(), timeouts[i]));
    }
    assert_int_equal(read_with("COLL_ALGO", "star", &settings), COLL_ERR_CONFIG);
    assert_string_equal(coll_last_error(),
                        "COLL_ALGO=star is not one of: auto, ring, tree, hierarchy");
}

static void a_network_is_a_subnet_an_address_or_an_interface(void **state)
{
    (void)state;
    static const char *const loopback[] = {"lo", "127.0.0.0/8", "127.9.9.9/8", "127.0.0.1"};
    static const char *const nothing[] = {"l", "lo0", "127.0.0.2", "127.0.0.0/33", "127.0.0.0/8x"};
    net_address_t *addresses;
    int count;
    for (size_t i = 0; i < sizeof loopback / sizeof *loopback; i++) {
        assert_int_equal(net_list(loopback[i], &addresses, &count), COLL_OK);
        for (int j = 0; j < count; j++)
            assert_string_equal(addresses[j].interface, "lo");
        free(addresses);
    }
    for (size_t i = 0; i < sizeof nothing / sizeof *nothing; i++) {
        assert_int_equal(net_list(nothing[i], &addresses, &count), COLL_ERR_CONFIG);
        assert_non_null(strstr(coll_last_error(), "lo 127.0.0.1/8"));
    }
}

enum { MOST_ADDRESSES = 4 };

/* From words such as "eth0=10.0.0.1"; every prefix has 24 bits. */
static int parse_host(const char *text, net_address_t *addresses)
{
    int count = 0, used;
    char number[INET6_ADDRSTRLEN];
    for (net_address_t *next = addresses; count < MOST_ADDRESSES; next++, count++, text += used) {
        *next = (net_address_t){.prefix_bits = 24};
        if (sscanf(text, " %15[^=]=%45s%n", next->interface, number, &used) != 2)
            break;
        next->family = strchr(number, ':') ? AF_INET6 : AF_INET;
        next->loopback = strcmp(next->interface, "lo") == 0;
        assert_int_equal(inet_pton(next->family, number, next->bytes), 1);
    }
    return count;
}

static const devices_t *chosen(const char *here, const char *there)
{
    static devices_t devices;
    net_address_t own[MOST_ADDRESSES], other[MOST_ADDRESSES];
    devices_card_t cards[2];
    int count = parse_host(here, own);
    devices_card(own, count, 1, &cards[0]);
    devices_card(other, parse_host(there ? there : here, other), there ? 2 : 1, &cards[1]);
    devices_choose(own, count, 1, cards, 2, &devices);
    return &devices;
}

static void devices_that_lead_nowhere_are_dropped(void **state)
{
    (void)state;
    const char *host = "lo=127.0.0.1 docker0=172.17.0.1 eth0=10.0.0.1 cni0=10.244.1.1";
    assert_string_equal(chosen(host, "docker0=172.17.0.1 ens5=10.0.0.2")->names, "eth0");
    assert_string_equal(chosen(host, "docker0=172.17.0.1 ens5=10.9.0.2")->names, "eth0,cni0");
    assert_string_equal(chosen(host, NULL)->names, "lo");
    assert_string_equal(chosen("eth0=10.0.0.1", NULL)->names, "eth0");
    assert_false(chosen("eth0=10.0.0.1 eth1=fd00::1", "eth0=10.0.0.2 eth1=fd00::2")->ipv6);
    assert_true(chosen("docker0=172.17.0.1 eth1=fd00::1", "eth1=fd00::2")->ipv6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_may_be_typed_loosely),
        cmocka_unit_test(a_bad_value_is_named),
        cmocka_unit_test(a_network_is_a_subnet_an_address_or_an_interface),
        cmocka_unit_test(devices_that_lead_nowhere_are_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
