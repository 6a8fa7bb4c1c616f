/* Which nodes work, with how many tasks and GPUs, and who replaces whom. */
#include "spank/run/retry/job.h"
#include "spank/run/retry/layout.h"
#include "tests/unit/ddp_fixtures.h"

#include <stdlib.h>

#define SRUN(...) ((char *[]){"srun", __VA_ARGS__, NULL})

static const struct job_defaults even = {"16", NULL, NULL, "4(x4)", "8(x4)"};
static struct crew crew;
static struct problem problem;

static int clear(void **state)
{
    (void)state;
    free(crew.members);
    crew = (struct crew){0};
    return 0;
}

static const char *workers(void)
{
    static char text[256];
    char *names = crew_names(&crew, member_works);
    text_copy(text, sizeof text, names);
    free(names);
    return text;
}

/* "WORKERS TASKS GPUS" in a job of n1 to n4, or the refusal. */
static const char *plan_with(const char *record, struct job_defaults job, uint32_t spares,
                             char *const *words)
{
    static char text[512];
    struct srun_line line;
    struct layout layout;
    clear(NULL);
    assert_true(crew_enrol(&crew, "n[1-4]", &problem));
    job_note_gpus(record, &crew);
    srun_line_read(&line, words);
    if (!layout_plan(&layout, &crew, spares, &line, &job, &problem))
        return problem.text;
    *text = '\0';
    text_append(text, sizeof text, "%s %u %s", workers(), layout.tasks, layout.gpus);
    return text;
}

static const char *plan(struct job_defaults job, uint32_t spares, char *const *words)
{
    return plan_with("", job, spares, words);
}

static void tasks_shrink_with_the_nodes_unless_the_user_has_counted(void **state)
{
    (void)state;
    assert_string_equal(plan(even, 1, SRUN("x")), "n1,n2,n3 12 ");
    assert_string_equal(plan(even, 2, SRUN("-n16", "x")), "n1,n2 8 ");
    assert_string_equal(plan(even, 1, SRUN("-N4", "-n8", "x")), "n1,n2,n3 6 ");
    assert_string_equal(plan(even, 1, SRUN("-n", "12", "x")), "n1,n2,n3 12 ");
    assert_string_equal(plan(even, 1, SRUN("--ntasks-per-node=1", "x")), "n1,n2,n3 3 ");
    assert_string_equal(plan(even, 1, SRUN("-n1", "x")), "n1 1 ");
    assert_string_equal(plan((struct job_defaults){.tasks_by_node = "8(x4)"}, 1, SRUN("x")),
                        "n1,n2,n3 0 ");
}

static void a_spare_is_as_large_as_any_worker(void **state)
{
    (void)state;
    struct job_defaults uneven = {"9", NULL, NULL, "3,2(x3)", "3,2(x3)"};
    assert_string_equal(plan(uneven, 1, SRUN("x")), "n2,n3,n4 6 ");
    uneven.cpus_by_node = "8(x4)";
    assert_contains(plan(uneven, 1, SRUN("x")), " 9 ");
}

static void a_total_of_gpus_shrinks_too(void **state)
{
    (void)state;
    struct job_defaults job = {.gpus = "a100:8"};
    const char *equal = "JobId=1 NumNodes=4 Nodes=n[1-4] CPU_IDs=0 GRES=gpu:a100:2(IDX:0,2)";
    const char *unequal = "JobId=1 Nodes=n1 GRES=nic:1,gpu:a100:1(IDX:0) Nodes=n2 "
                          "GRES=gpu:a100:3(IDX:0-2) Nodes=n[3-4] GRES=gpu:2(IDX:0-1)\n";
    assert_string_equal(plan_with(equal, job, 1, SRUN("x")), "n1,n2,n3 0 a100:6");
    assert_string_equal(plan_with(unequal, job, 1, SRUN("x")), "n1,n3,n4 0 a100:5");
    assert_string_equal(plan_with(equal, job, 1, SRUN("-G3", "x")), "n1,n2,n3 0 3");
    job.gpus = "4";
    assert_string_equal(plan_with(equal, job, 1, SRUN("x")), "n1,n2,n3 0 3");
}

static void the_users_choice_of_nodes_stands_or_is_refused(void **state)
{
    (void)state;
    assert_string_equal(plan(even, 1, SRUN("-x", "n1", "x")), "n2,n3 8 ");
    assert_string_equal(plan(even, 1, SRUN("-wn[2,4]", "x")), "n2,n4 8 ");
    assert_int_equal(crew_count(&crew, POST_SPARE), 1);
    assert_contains(plan(even, 4, SRUN("x")), "leaves none");
    assert_contains(plan(even, 1, SRUN("-N5", "x")), "asks for 5 nodes");
    assert_contains(plan(even, 1, SRUN("-w", "m1", "x")), "not in the job");
    assert_contains(plan(even, 1, SRUN("-m", "arbitrary", "x")), "arbitrary");
    assert_contains(plan(even, 1, SRUN("x", ":", "y")), "heterogeneous");
}

static void nodes_are_replaced_until_no_spare_is_left(void **state)
{
    (void)state;
    plan(even, 2, SRUN("x"));
    crew_begin_round(&crew);
    crew_blame(&crew, crew_find(&crew, "n1"));
    assert_string_equal(workers(), "n1,n2");
    crew_blame(&crew, crew_find(&crew, "n1"));
    assert_null(crew_keep_only(&crew, "n[1-2,4]"));
    assert_true(crew_fill(&crew));
    assert_string_equal(workers(), "n2,n4");
    crew_lose(&crew, crew_find(&crew, "n2"));
    assert_false(crew_fill(&crew));
    crew_begin_round(&crew);
    assert_true(crew_fill(&crew));
    assert_ptr_equal(crew_keep_only(&crew, "n[1-2]"), crew_find(&crew, "n4"));
    assert_false(crew_fill(&crew));
}

static void without_spares_blame_costs_no_node(void **state)
{
    (void)state;
    plan(even, 0, SRUN("x"));
    for (int i = 0; i < 5; i++)
        crew_blame(&crew, crew.members);
    assert_string_equal(workers(), "n1,n2,n3,n4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_shrink_with_the_nodes_unless_the_user_has_counted),
        cmocka_unit_test(a_spare_is_as_large_as_any_worker),
        cmocka_unit_test(a_total_of_gpus_shrinks_too),
        cmocka_unit_test(the_users_choice_of_nodes_stands_or_is_refused),
        cmocka_unit_test(nodes_are_replaced_until_no_spare_is_left),
        cmocka_unit_test(without_spares_blame_costs_no_node),
    };
    return cmocka_run_group_tests(tests, NULL, clear);
}
