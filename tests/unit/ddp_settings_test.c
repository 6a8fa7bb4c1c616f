/* Options, site arguments, networks and command lines. */
#include "spank/step/pmix_rule.h"
#include "tests/unit/ddp_fixtures.h"

static void options_take_values_as_people_type_them(void **state)
{
    struct options options = {0};
    struct problem problem;
    (void)state;
    assert_true(options_set(&options, OPTION_DDP, " Neuron,,DEEPSPEED, ", &problem));
    const char *bare[] = {NULL, "", "(null)"};
    for (size_t i = 0; i < COUNT_OF(bare); i++) {
        assert_true(options_set(&options, OPTION_DDP, "OFF", &problem));
        assert_false(options.on);
        assert_true(options_set(&options, OPTION_DDP, bare[i], &problem));
        assert_true(options.on);
        assert_int_equal(options.profiles, PROFILE_NEURON | PROFILE_DEEPSPEED);
    }
    assert_true(options_set(&options, OPTION_PORT, " 65528\r", &problem));
    assert_int_equal(options.port, 65528);

    const char *nets[][2] = {{"10.1.2.3/16", "10.1.0.0/16"},
                             {" FD00:0:0::5/64 ", "fd00::/64"},
                             {"0.0.0.0/0", "0.0.0.0/0"},
                             {"10.0.0.77/27", "10.0.0.64/27"},
                             {"bond0.100", "bond0.100"},
                             {"eth0:1", "eth0:1"},
                             {"ib0, 10.1.2.3/16 ib2,", "ib0,10.1.0.0/16,ib2"}};
    for (size_t i = 0; i < COUNT_OF(nets); i++) {
        assert_true(options_set(&options, OPTION_NET, nets[i][0], &problem));
        assert_string_equal(options.net, nets[i][1]);
    }
}

static void switches_have_every_usual_spelling(void **state)
{
    const char *words[] = {"0", "1", "off", "ON", "False", "true", " no", "Yes\r"};
    struct options options = {.on = true, .explain = true};
    struct problem problem;
    (void)state;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        struct site site;
        char argument[32] = "Kill-On-Bad-Exit=";
        text_append(argument, sizeof argument, "%s", words[i]);
        assert_true(site_parse(&site, 1, (char *[]){argument}, &problem));
        assert_true(options_set(&options, OPTION_DDP, words[i], &problem));
        assert_true(options_set(&options, OPTION_EXPLAIN, words[i], &problem));
        assert_int_equal(site.kill_on_bad_exit + options.on + options.explain, i % 2 * 3);
    }
}

static void site_arguments_take_values_as_people_type_them(void **state)
{
    const struct {
        char *argument;
        uint32_t seconds;
    } timeouts[] = {{"timeout=90s", 90},
                    {"timeout=10m", 600},
                    {"timeout=2H", 7200},
                    {"timeout=00:30:00", 1800},
                    {"timeout='1.5'", 2}};
    struct site site;
    struct problem problem;
    (void)state;
    for (size_t i = 0; i < COUNT_OF(timeouts); i++) {
        assert_true(site_parse(&site, 1, &timeouts[i].argument, &problem));
        assert_int_equal(site.timeout, timeouts[i].seconds);
    }
    char *arguments[] = {"profile=mpi", "profile=None", "mpi=PMIx_v4", "net=\"Ib-0\""};
    assert_true(site_parse(&site, COUNT_OF(arguments), arguments, &problem));
    assert_true(!site.profiles && site.mpi == MPI_ALWAYS);
    assert_string_equal(site.mpi_type, "pmix_v4");
    assert_string_equal(site.net, "Ib-0");
}

static void wrong_options_are_named_and_change_nothing(void **state)
{
    const char *wrong[OPTION_COUNT][14] = {
        [OPTION_DDP] = {"deepsped", "2", "none", "off,neuron", "neuron;ls", "%n"},
        [OPTION_EXPLAIN] = {"maybe"},
        [OPTION_PORT] = {"", "1023", "65529", "-1", "+2000", "2000x", "0x800", "4294969296"},
        [OPTION_NET] = {"", "10.0.0.1", "10.0.0/24", "10.0.0.256/8", "10.0.0.0/33", "10.0.0.0/",
                        "fd00::1", "fd00::/129", "fe80::/64", "eth0,10.0.0.1", "sixteen-letters0",
                        " , ", "a,b,c,d,e,f,g,h,i"},
    };
    (void)state;
    for (int id = 0; id < OPTION_COUNT; id++) {
        for (const char **value = wrong[id]; *value; value++) {
            struct options options = {0};
            struct problem problem;
            assert_false(options_set(&options, id, *value, &problem));
            assert_contains(problem.text, options_help[id].name);
            assert_false(options.on || options.profiles || options.port || *options.net);
        }
    }
}

static void site_arguments_replace_the_defaults(void **state)
{
    struct site site;
    struct problem problem;
    (void)state;
    assert_true(site_parse(&site, 0, NULL, &problem));
    assert_true(site.port_low == 20000 && site.port_high == 28999 && site.timeout == 900);
    assert_true(site.mpi == MPI_WHERE_NEEDED && site.kill_on_bad_exit && !site.profiles &&
                !*site.net);
    char *arguments[] = {"PORTS=1024-1031", "net=ib0",     "mpi=None", "kill_on_bad_exit=no",
                         "profile=neuron",  "timeout=5\r", "\r"};
    assert_true(site_parse(&site, COUNT_OF(arguments), arguments, &problem));
    assert_true(site.port_low == 1024 && site.port_high == 1031 && site.timeout == 5);
    assert_true(site.mpi == MPI_NEVER && !site.kill_on_bad_exit && site.profiles == PROFILE_NEURON);
    assert_string_equal(site.net, "ib0");
}

static void wrong_site_arguments_are_named(void **state)
{
    char *wrong[] = {"ports=1023-2000",
                     "ports=2000-2006",
                     "ports=3000-2000",
                     "ports=2000",
                     "ports=2000-65536",
                     "ports",
                     "net=",
                     "mpi=pmi2",
                     "kill_on_bad_exit=2",
                     "profile=on",
                     "timeout=0",
                     "timeout=8d",
                     "timeout=15x",
                     "mpi=pmix_v",
                     "mpi=pmix_v4/../x",
                     "net='",
                     "colour=red"};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct site site;
        struct problem problem;
        assert_false(site_parse(&site, 1, &wrong[i], &problem));
        assert_contains(problem.text, wrong[i]);
    }
}

static void pmix_is_not_implied_where_it_hangs_srun(void **state)
{
    const struct {
        struct step_shape shape;
        bool hangs;
    } cases[] = {{{2205, false, true}, false},  {{2311, true, false}, true},
                 {{2405, false, true}, true},   {{2411, false, true}, true},
                 {{2411, false, false}, false}, {{2505, true, true}, false}};
    struct site always = {.mpi = MPI_ALWAYS};
    struct options plain = {0}, asked = {.profiles = PROFILE_MPI};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct step_shape shape = cases[i].shape;
        assert_int_equal(pmix_rule(&always, &plain, shape), cases[i].hangs ? PMIX_NO : PMIX_YES);
        assert_int_equal(pmix_rule(&site_defaults, &plain, shape),
                         cases[i].hangs ? PMIX_NO : PMIX_IF_LINKED);
        assert_int_equal(pmix_rule(&site_defaults, &asked, shape), PMIX_YES);
    }
}

static void the_best_address_on_a_network_is_chosen(void **state)
{
    const char *table[][3] = {
        {"lo", "127.0.0.1", "255.0.0.0"},      {"down0", "10.1.0.9", "255.255.0.0"},
        {"ib0", "fe80::1", "ffff:ffff::"},     {"ib0", "fd00::1", "ffff:ffff::"},
        {"ib0", "169.254.0.1", "255.255.0.0"}, {"eth1", "fd01::1", "ffff:ffff::"},
        {"eth1", "10.1.0.1", "255.255.0.0"},   {"eth2", "fe80::2", "ffff:ffff::"}};
    struct sockaddr_storage addresses[COUNT_OF(table)][2];
    struct ifaddrs list[COUNT_OF(table) + 1] = {[COUNT_OF(table)] = {.ifa_name = "tun0"}};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        network_socket_address(table[i][1], 0, &addresses[i][0]);
        network_socket_address(table[i][2], 0, &addresses[i][1]);
        list[i] = (struct ifaddrs){.ifa_next = &list[i + 1],
                                   .ifa_name = (char *)table[i][0],
                                   .ifa_flags = i == 1 ? 0 : IFF_UP | IFF_RUNNING,
                                   .ifa_addr = (struct sockaddr *)&addresses[i][0],
                                   .ifa_netmask = (struct sockaddr *)&addresses[i][1]};
    }
    const char *choices[][3] = {
        {"10.1.0.0/16", "10.1.0.1", "eth1"}, {"eth1", "10.1.0.1", "eth1"},
        {"ib0", "fd00::1", "ib0"},           {"0.0.0.0/0", "10.1.0.1", "eth1"},
        {"fd01::/16", "fd01::1", "eth1"},    {"lo", "127.0.0.1", "lo"}};
    struct endpoint endpoint;
    struct problem problem;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        assert_true(network_choose(list, choices[i][0], &endpoint, &problem));
        assert_string_equal(endpoint.address, choices[i][1]);
        assert_string_equal(endpoint.interface, choices[i][2]);
    }
    const char *absent[] = {"eth", "eth2", "down0", "tun0", "10.1.128.0/17"};
    for (size_t i = 0; i < COUNT_OF(absent); i++) {
        assert_false(network_choose(list, absent[i], &endpoint, &problem));
        assert_contains(problem.text, "eth1 10.1.0.0/16");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_take_values_as_people_type_them),
        cmocka_unit_test(switches_have_every_usual_spelling),
        cmocka_unit_test(site_arguments_take_values_as_people_type_them),
        cmocka_unit_test(wrong_options_are_named_and_change_nothing),
        cmocka_unit_test(site_arguments_replace_the_defaults),
        cmocka_unit_test(wrong_site_arguments_are_named),
        cmocka_unit_test(pmix_is_not_implied_where_it_hangs_srun),
        cmocka_unit_test(the_best_address_on_a_network_is_chosen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
