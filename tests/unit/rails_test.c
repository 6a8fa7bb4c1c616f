#include "libcoll/base/util.h"
#include "libcoll/select/topology.h"
#include "libcoll/transport/ports.h"
#include "libcoll/transport/ucx.h"
#include "libcoll/transport/ucx_site.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

/* In the form of ucp_context_print_info. */
static const char report[] = "#      resource 0  :  md 0  dev 0  flags -- self/memory0\n"
                             "#      resource 1  :  md 1  dev 1  flags -- tcp/eth0\n"
                             "#      resource 2  :  md 2  dev 2  flags -- rc_mlx5/mlx5_10:1\n"
                             "#      resource 3  :  md 2  dev 2  flags -- ud_mlx5/mlx5_10:1\n"
                             "#      resource 4  :  md 3  dev 3  flags -- rc_verbs/mlx5_2:1\n"
                             "#      resource 5  :  md 4  dev 4  flags -- rc_verbs/slow0:1\n"
                             "#      resource 6  :  md 5  dev 5  flags a- ud_verbs/mlx5_3:1\n"
                             "#      resource 7  :  md 6  dev 6  flags -- ud_verbs/rdmap0s6:1\n"
                             "#      resource 8  :  md 6  dev 6  flags -- srd/rdmap0s6:1\n"
                             "#      resource 9  :  md 7  dev 7  flags -- cuda_copy/cuda\n";

static double rate_of(const char *port)
{
    return strncmp(port, "slow", 4) == 0 ? 25 : 400;
}

static void the_fastest_ports_that_ucx_opened_count(void **state)
{
    (void)state;
    ports_t ports = {0};
    ports_parse(report, rate_of, &ports);
    assert_int_equal(ports.fastest.count, 3);
    assert_string_equal(ports.fastest.at[0].devices.names, "mlx5_2:1");
    assert_string_equal(ports.fastest.at[1].devices.names, "mlx5_10:1");
    assert_true(!ports.fastest.at[1].polled && ports.fastest.at[2].polled && ports.has_tcp);
    assert_string_equal(ports.tcp.names, "eth0");
    assert_int_equal(ports.slower.count, 1);
    ports = (ports_t){0};
    ports_parse(report, NULL, &ports);
    assert_int_equal(ports.fastest.count, 4);
    assert_int_equal(ports.slower.count, 0);

    char many[1024] = "";
    for (int i = 0; i < MAX_RAILS + 2; i++)
        error_append(many, sizeof many, " flags -- rc_mlx5/mlx5_%d:1\n", i);
    ports = (ports_t){0};
    ports_parse(many, rate_of, &ports);
    assert_true(ports.fastest.count == MAX_RAILS && ports.fastest.surplus == 2);
}

static void ports_match_by_position_unless_one_is_missing(void **state)
{
    (void)state;
    uint8_t picks[2 * MAX_RAILS];
    rails_card_t cards[] = {{.names = {"a", "b", "c"}, .count = 3},
                            {.names = {"b", "c", "d"}, .count = 3}};
    assert_int_equal(rails_match(cards, 2, picks), 3);
    assert_true(picks[1] == 1 && picks[MAX_RAILS + 1] == 1);
    cards[1].count = 2;
    assert_int_equal(rails_match(cards, 2, picks), 2);
    assert_true(picks[0] == 1 && picks[MAX_RAILS] == 0 && picks[1] == 2);
    cards[1] = (rails_card_t){.names = {"x"}, .count = 1};
    assert_int_equal(rails_match(cards, 2, picks), 1);
    assert_true(picks[0] == 0 && picks[MAX_RAILS] == 0);
}

static void teams_are_equal_and_near_where_they_can_be(void **state)
{
    (void)state;
    uint8_t teams[8];
    assert_true(rails_teams(8, 8) == 8 && rails_teams(4, 6) == 2 && rails_teams(3, 8) == 1);
    rails_deal((uint8_t[]){15, 15, 15, 15}, 4, 4, teams);
    assert_memory_equal(teams, ((uint8_t[]){0, 1, 2, 3}), 4);
    rails_deal((uint8_t[]){12, 3, 12, 3}, 4, 4, teams);
    assert_memory_equal(teams, ((uint8_t[]){2, 0, 3, 1}), 4);
    rails_deal((uint8_t[]){3, 1, 1, 1}, 4, 2, teams);
    assert_memory_equal(teams, ((uint8_t[]){1, 0, 0, 1}), 4);
    for (uint64_t seed = 1; seed < 500; seed++) {
        uint64_t near = hash_step(seed, 0) & UINT64_C(0x0f0f0f0f0f0f0f0f);
        int members[4] = {0};
        rails_deal((uint8_t *)&near, 8, 4, teams);
        for (int rank = 0; rank < 8; rank++)
            assert_in_range(++members[teams[rank]], 1, 2);
    }
}

static void a_shard_stays_in_one_team_on_uneven_nodes(void **state)
{
    (void)state;
    const int team_of[] = {1, 1, 1, 0, 0, 0};
    topology_t topology;
    assert_true(topology_create(&topology, 0, 6, (int[]){0, 1, 0, 0, 0, 1}));
    assert_true(topology.fewest == 2 && topology.most == 4 && topology.common == 2);
    topology_order_carriers(&topology, team_of, 2);
    for (int shard = 0; shard < 4; shard++)
        for (int node = 0; node < 2; node++)
            assert_int_equal(team_of[topology_carrier(&topology, node, shard)], shard % 2);
    topology_destroy(&topology);
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void files_tell_what_is_near_and_what_the_site_has_set(void **state)
{
    (void)state;
    static const char *const folders[] = {"class", "class/infiniband", "class/infiniband/hca",
                                          "class/infiniband/hca/device"};
    char top[] = "/tmp/rails-XXXXXX";
    assert_true(mkdtemp(top) && chdir(top) == 0);
    for (int i = 0; i < 4; i++)
        assert_int_equal(mkdir(folders[i], 0700), 0);
    write_file("class/infiniband/hca/device/local_cpulist", "0-3,8,64-67\n");
    for (int cpu = 0; cpu < 70; cpu++) {
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET(cpu, &cpus);
        assert_int_equal(ports_is_near(top, "hca:1", &cpus), cpu < 4 || cpu == 8 || cpu / 4 == 16);
        assert_true(ports_is_near(top, "unknown0", &cpus));
    }
    write_file("class/ucx.conf", "# UCX_ONE=1\n[Section]\n  UCX_TWO = 2\r\nUCX_THREE_X=3\n");
    assert_false(ucx_site_sets("TWO"));
    setenv("UCX_CONFIG_DIR", "class", 1);
    assert_true(ucx_site_sets("TWO") && !ucx_site_sets("ONE") && !ucx_site_sets("THREE"));
    unsetenv("UCX_CONFIG_DIR");
    unlink("class/ucx.conf");
    unlink("class/infiniband/hca/device/local_cpulist");
    for (int i = 3; i >= 0; i--)
        rmdir(folders[i]);
    assert_true(chdir("/") == 0 && rmdir(top) == 0);
}

/* As EFA would be opened. */
static void a_rail_without_events_is_polled(void **state)
{
    (void)state;
    static vigil_t vigil;
    for (int polled = 0; polled < 2; polled++) {
        rails_t rails = {1, 1, .at = {{{"lo", false}, polled}}};
        ucx_t *ucx;
        transfer_t send, receive;
        int sent = 7, received = 0;
        assert_int_equal(ucx_create(&rails, 1, &vigil, (ucx_handlers_t){0}, &ucx), COLL_OK);
        ucx_progress(ucx);
        assert_int_equal(ucx_arm(ucx) < 0, polled);
        ucx_connect(ucx, 0, ucx_address(ucx, &(size_t){0}));
        ucx_receive(ucx, &receive, &(message_t){.data = &received, .bytes = sizeof sent}, NULL);
        ucx_send(ucx, &send, &(message_t){.data = &sent, .bytes = sizeof sent}, false);
        while (send.pending || receive.pending)
            ucx_progress(ucx);
        assert_int_equal(received, sent);
        ucx_destroy(ucx);
    }
}

static void a_call_is_overdue_only_for_the_time_that_the_process_ran(void **state)
{
    (void)state;
    char text[ERROR_TEXT_BYTES];
    vigil_t vigil = {.timeout = 20};
    vigil_remark(&vigil, "no luck");
    for (int tick = 0; tick < 100; tick++)
        assert_false(vigil_overdue(&vigil, tick / 2.0, text, sizeof text));
    vigil_cross(&vigil);
    assert_false(vigil_overdue(&vigil, 50, text, sizeof text));
    int ticks = 0;
    while (!vigil_overdue(&vigil, 1000 + ticks / 2.0, text, sizeof text))
        assert_in_range(++ticks, 0, 30);
    assert_non_null(strstr(text, "inside one call to UCX for 15 s (no luck)"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fastest_ports_that_ucx_opened_count),
        cmocka_unit_test(ports_match_by_position_unless_one_is_missing),
        cmocka_unit_test(teams_are_equal_and_near_where_they_can_be),
        cmocka_unit_test(a_shard_stays_in_one_team_on_uneven_nodes),
        cmocka_unit_test(files_tell_what_is_near_and_what_the_site_has_set),
        cmocka_unit_test(a_rail_without_events_is_polled),
        cmocka_unit_test(a_call_is_overdue_only_for_the_time_that_the_process_ran),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
