/* From reports to a verdict, and what is said on the way. */
#include "spank/base/hostlist.h"
#include "spank/step/roster.h"
#include "spank/step/traits.h"
#include "spank/step/variables.h"
#include "tests/unit/ddp_fixtures.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

static char said[16384];
static FILE *log_file;
static struct roster *roster;

static int close_roster(void **state)
{
    (void)state;
    roster_destroy(roster);
    roster = NULL;
    FILE *file = log_file;
    log_file = NULL;
    return file ? fclose(file) : 0;
}

static void open_roster(bool explain)
{
    struct problem problem;
    close_roster(NULL);
    memset(said, 0, sizeof said);
    log_file = fmemopen(said, sizeof said, "w");
    setbuf(log_file, NULL);
    roster = roster_create(&(struct roster_config){log_file, explain, NULL}, &problem);
}

/* Through the wire format, as from a real node. */
static void submit(struct report report, const char *node_list)
{
    char line[2 * LINE_SIZE];
    struct request request;
    report_write(TOKEN, &report, line);
    text_append(line, sizeof line, "%s", node_list);
    request_read(line, TOKEN, &request);
    assert_int_equal(request.kind, REQUEST_REPORT);
    roster_take(roster, &request);
}

static size_t lines_said(void)
{
    size_t count = 0;
    for (const char *c = said; *c; c++)
        count += *c == '\n';
    return count;
}

static void any_layout_in_any_order_gives_nodes_ranked_by_their_lowest_rank(void **state)
{
    unsigned seed = 1;
    (void)state;
    for (int round = 0; round < 200; round++) {
        struct report nodes[40];
        uint32_t count = 1 + rand_r(&seed) % COUNT_OF(nodes), world = 0, gpus = 0, heard = 0;
        for (uint32_t i = 0; i < count; world += nodes[i++].tasks) {
            nodes[i] = node_report(rand_r(&seed) % 1000, world, 1 + rand_r(&seed) % 4, 0);
            nodes[i].gpus = nodes[i].visible_gpus = rand_r(&seed) % 5;
        }
        open_roster(false);
        while (heard < count) {
            struct report *node = &nodes[rand_r(&seed) % count];
            assert_int_equal(roster_verdict(roster), VERDICT_PENDING);
            heard += !node->world_size;
            node->world_size = world;
            submit(*node, "");
        }
        struct answer answer = {0};
        for (uint32_t i = 0; i < count; gpus += nodes[i++].gpus) {
            roster_answer(roster, nodes[i].first_rank, &answer);
            assert_int_equal(answer.verdict, VERDICT_AGREED);
            assert_true(answer.node_rank == i && answer.nodes == count && answer.gpu_rank == gpus);
            assert_string_equal(answer.master_address, nodes[0].endpoint.address);
        }
        assert_int_equal(answer.gpus, gpus);
        assert_true(lines_said() <= 1);
    }
}

static void reports_that_do_not_fit_fail_the_step(void **state)
{
    struct report misfits[] = {node_report(2, 2, 2, 5), node_report(2, 4, 1, 4),
                               node_report(2, 1, 3, 4), node_report(2, 2, 2, 4)};
    (void)state;
    fail(&misfits[3].problem, "no\nway");
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        open_roster(false);
        submit(node_report(1, 0, 2, 4), "");
        submit(misfits[i], "");
        submit(node_report(2, 2, 2, 4), "");
        assert_int_equal(roster_verdict(roster), VERDICT_FAILED);
        assert_int_equal(lines_said(), 1);
    }
    assert_string_equal(said, "ddp: error: n2: no?way\n");
}

static void absent_nodes_are_named(void **state)
{
    char names[256];
    (void)state;
    open_roster(false);
    submit(node_report(9, 0, 1, 20), "n[8-10],gpu[007-020]");
    roster_absent(roster, names, sizeof names);
    assert_string_equal(names,
                        "n8, n10, gpu007, gpu008, gpu009, gpu010, gpu011, gpu012 and 8 more");
}

static void collect(const char *name, void *names)
{
    text_append(names, 256, "%s ", name);
}

static void host_lists_expand_as_slurm_writes_them(void **state)
{
    char names[256] = "";
    const char *wrong[] = {"n[", "n[]", "n[2-1]", "n[1-]", "n[1", "n[1]x", "n[0-4294967294]"};
    (void)state;
    assert_true(hostlist_each("a,r1n[09-10,7],b-2.x", collect, names));
    assert_string_equal(names, "a r1n09 r1n10 r1n7 b-2.x ");
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(hostlist_each(wrong[i], collect, names));
}

static void torchrun_is_warned_of_gpus_that_it_cannot_see(void **state)
{
    struct report node = node_report(1, 0, 1, 1);
    (void)state;
    node.gpus = 4;
    node.visible_gpus = 1;
    node.traits = TRAIT_LAUNCHER;
    open_roster(false);
    submit(node, "");
    assert_contains(said, "sees 1 of its 4 GPUs");
}

static void a_thousand_ranks_fit_a_screen(void **state)
{
    (void)state;
    open_roster(true);
    for (uint32_t i = 0; i < 250; i++) {
        struct report node = node_report(i, 4 * i, 4, 1000);
        node.gpus = node.visible_gpus = 4;
        submit(node, "");
    }
    assert_contains(
        said,
        "0-249      n0..n249  0-999  4         0-3 of 4  10.0.0.0..10.0.0.249  eth0       1.2.3\n");
    assert_true(lines_said() <= 24);

    open_roster(true);
    for (uint32_t i = 0, rank = 0; rank < 1000; rank += 2 + i++ % 2)
        submit(node_report(i, rank, 2 + i % 2, 1000), "");
    assert_contains(said, "7-399      n7..n399  17-999  2-3 ");
    assert_true(lines_said() <= 24);
}

static void a_node_of_another_release_gets_its_own_row(void **state)
{
    (void)state;
    open_roster(true);
    for (uint32_t i = 0; i < 100; i++) {
        struct report node = node_report(i, i, 1, 100);
        if (i == 41)
            text_copy(node.release, sizeof node.release, "1.2.2");
        submit(node, "");
    }
    assert_contains(said, " 10.0.0.41             eth0       1.2.2\n");
}

/* With `prefix`, each node has an IPv6 address that starts with it. */
static void meet_at_scale(uint32_t nodes, uint32_t tasks, uint32_t profiles, const char *prefix)
{
    open_roster(false);
    for (uint32_t i = nodes; i-- > 0;) {
        struct report node = tensorflow_report(i, nodes, tasks);
        node.profiles = profiles;
        if (prefix)
            snprintf(node.endpoint.address, INET6_ADDRSTRLEN, "%s%x", prefix, 0x1000 + i);
        submit(node, "");
    }
}

/* As the last rank gets it, over the wire. The kernel must take it, also as a container's copy. */
static const char *last_ranks_value(uint32_t nodes, uint32_t tasks, const char *name)
{
    static struct values values;
    static char room[ANSWER_SIZE];
    struct report task = tensorflow_report(nodes - 1, nodes, tasks);
    struct answer answer;
    roster_answer(roster, task.first_rank, &answer);
    char *line = answer_write(&answer), *entry = NULL;
    text_copy(room, sizeof room, line);
    assert_true(answer_read(room, &answer) && answer.verdict == VERDICT_AGREED);
    task.rank = task.last_rank;
    variables_compute(&task, &answer, &values);
    const char *value = variables_value(&values, name);
    pid_t child;
    assert_true(asprintf(&entry, "APPTAINERENV_%s=%s", name, value ? value : "") > 0);
    assert_int_equal(
        posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, (char *[]){entry, NULL}),
        0);
    waitpid(child, NULL, 0);
    free(entry);
    line[strlen(line) - 1] = '\0';
    assert_false(answer_read(line, &answer));
    free(line);
    return value;
}

static void lists_of_4096_nodes_fit_a_variable_or_say_that_they_do_not(void **state)
{
    (void)state;
    meet_at_scale(4096, 1, PROFILE_TENSORFLOW, NULL);
    assert_int_equal(text_count_items(last_ranks_value(4096, 1, "DDP_NODE_ADDRS")), 4096);
    assert_contains(last_ranks_value(4096, 1, "TF_CONFIG"),
                    "\"10.0.15.255:21000\"]},\"task\":{\"type\":\"worker\",\"index\":4095}}");
    assert_string_equal(said, "");

    meet_at_scale(4096, 8, 0, "2001:db8:1234:5678:9abc:def0:1234:");
    assert_null(last_ranks_value(4096, 8, "DDP_NODE_ADDRS"));
    assert_string_equal(last_ranks_value(4096, 8, "DDP_NODE_ADDR"),
                        "2001:db8:1234:5678:9abc:def0:1234:1fff");
    assert_contains(said, "ddp: notice: DDP_NODE_ADDRS is not set");

    meet_at_scale(4096, 8, PROFILE_TENSORFLOW, NULL);
    assert_int_equal(roster_verdict(roster), VERDICT_FAILED);
    assert_contains(said, "of these 32768 tasks");
}

static void the_longest_tf_config_still_starts_a_program(void **state)
{
    uint32_t most = PLACES_SIZE / strlen("'[2001:db8:1234:5678::1000]:21000',");
    (void)state;
    meet_at_scale(most, 1, PROFILE_TENSORFLOW, "2001:db8:1234:5678::");
    const char *config = last_ranks_value(most, 1, "TF_CONFIG");
    assert_contains(config, "[\"[2001:db8:1234:5678::1000]:21000\",");
    assert_string_equal(strchr(config, '\0') - 2, "}}");
    meet_at_scale(most + 1, 1, PROFILE_TENSORFLOW, "2001:db8:1234:5678::");
    assert_int_equal(roster_verdict(roster), VERDICT_FAILED);
}

static void the_largest_set_of_variables_is_known_and_fits(void **state)
{
    struct report task = node_report(1, 0, 1, 2);
    struct answer answer = {.nodes = 2,
                            .gpus = GPUS_MOST,
                            .endpoint.address = "10.0.0.1",
                            .node_places = "n",
                            .task_places = "t"};
    struct values values;
    (void)state;
    task.gpus = task.visible_gpus = GPUS_MOST;
    task.profiles = PROFILE_ALL;
    task.tasks = 2;
    task.memory = 1000;
    task.attempt = 1;
    text_copy(task.net, sizeof task.net, "ib0");
    variables_compute(&task, &answer, &values);
    assert_true(values.count <= COUNT_OF(values.at));
    size_t ours = 0;
    for (const struct variable *variable = variables; variable->name; variable++) {
        ours += variable->policy < POLICY_FOREIGN;
        assert_int_equal(!variables_value(&values, variable->name),
                         variable->policy >= POLICY_FOREIGN);
    }
    assert_int_equal(values.count, ours);
    task.has_gpus_alone = true;
    variables_compute(&task, &answer, &values);
    assert_int_equal(text_count_items(variables_value(&values, "JAX_LOCAL_DEVICE_IDS")), GPUS_MOST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layout_in_any_order_gives_nodes_ranked_by_their_lowest_rank),
        cmocka_unit_test(reports_that_do_not_fit_fail_the_step),
        cmocka_unit_test(absent_nodes_are_named),
        cmocka_unit_test(host_lists_expand_as_slurm_writes_them),
        cmocka_unit_test(torchrun_is_warned_of_gpus_that_it_cannot_see),
        cmocka_unit_test(a_thousand_ranks_fit_a_screen),
        cmocka_unit_test(a_node_of_another_release_gets_its_own_row),
        cmocka_unit_test(lists_of_4096_nodes_fit_a_variable_or_say_that_they_do_not),
        cmocka_unit_test(the_longest_tf_config_still_starts_a_program),
        cmocka_unit_test(the_largest_set_of_variables_is_known_and_fits),
    };
    return cmocka_run_group_tests(tests, NULL, close_roster);
}
