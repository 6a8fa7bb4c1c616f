/* The text that ddp-retry reads and writes: srun's line, scontrol's, and its terms for the step. */
#include "spank/run/retry/job.h"
#include "spank/run/retry/srun_line.h"
#include "spank/step/retry_terms.h"
#include "tests/unit/ddp_fixtures.h"

#include <stdlib.h>

#define SRUN(...) ((char *[]){"srun", __VA_ARGS__, NULL})

static struct srun_line line;

static const char *rewrite(struct srun_changes changes, char *const *words)
{
    static char text[512];
    srun_line_read(&line, words);
    char **written = srun_line_write(&line, &changes);
    *text = '\0';
    for (char **word = written + 1; *word; word++)
        text_append(text, sizeof text, "%s%s", *text ? " " : "", *word);
    free(written);
    return text;
}

static void flags_end_at_the_program_in_every_spelling(void **state)
{
    (void)state;
    srun_line_read(&line, SRUN("-lN", "3", "--ntasks", "6", "-K", "--exclusive", "--job-name", "x",
                               "--unbuf", "--container", "c", "-i", "-", "python", "-n", "9"));
    assert_string_equal(line.nodes, "3");
    assert_string_equal(line.tasks, "6");
    assert_string_equal(line.program, "python");
    srun_line_read(&line, SRUN("--sites-switch", "-vvn2", "--another", "--", "ddp-run", "-N1"));
    assert_string_equal(line.tasks, "2");
    assert_null(line.nodes);
    assert_true(line.has_ddp_run);
    srun_line_read(&line, SRUN("-N"));
    assert_null(line.program);
}

static void changes_come_last_in_each_component(void **state)
{
    (void)state;
    assert_string_equal(rewrite((struct srun_changes){"n1,n3", 2, 8, "4", .appends = true},
                                SRUN("-N3", "--open-mode", "truncate", "a", "-n", "")),
                        "-N3 --open-mode truncate --nodelist n1,n3 --nodes=2 --ntasks=8 --gpus 4 "
                        "--open-mode=append a -n ");
    assert_string_equal(rewrite((struct srun_changes){"n1,n3", 2, 0, "4", .gpus_per_node = "2"},
                                SRUN("-G", "6", "--gpus=6", "a")),
                        "--nodelist n1,n3 --nodes=2 --gpus-per-node 2 a");
    assert_string_equal(rewrite((struct srun_changes){.overlaps = true},
                                SRUN("--exclusive", ":", "-n2", "b", "--exclusive")),
                        "--exact --overlap : -n2 --overlap b --exclusive");
}

static void a_job_goes_on_unless_it_ends_or_is_preempted(void **state)
{
    (void)state;
    const char *array = "JobId=71 JobState=COMPLETING ReqNodeList=(null) NodeList=n1\n"
                        "JobId=7 JobState=RUNNING PreemptTime=None ReqNodeList=n9 NodeList=n2\n"
                        "JobId=8 JobState=RUNNING PreemptTime=2026-01-01T00:00:00\n";
    char *nodes = job_field(job_find(array, "7"), "NodeList");
    assert_string_equal(nodes, "n2");
    free(nodes);
    assert_true(job_goes_on(job_find(array, "7")));
    assert_false(job_goes_on(job_find(array, "71")));
    assert_false(job_goes_on(job_find(array, "8")));
    assert_null(job_find(array, "9"));
}

static void no_kill_counts_only_where_sbatch_reads_it(void **state)
{
    (void)state;
    assert_true(job_script_has_no_kill("#!/bin/sh\r\n\n#SBATCH -N9\t--no-kill\r\n"));
    assert_true(job_script_has_no_kill("#!/bin/sh\n#SBATCH -Qk"));
    assert_false(job_script_has_no_kill("#!/bin/sh\n#SBATCH -Jk # --no-kill\n##SBATCH -k\n"));
    assert_false(job_script_has_no_kill("#!/bin/sh\n#SBATCH --no-kill=off\ndate\n#SBATCH -k\n"));
}

static void the_steps_own_options_win_over_those_lent(void **state)
{
    (void)state;
    static struct options given = {.attempt = 3, .hang_limit = 9, .port = 2000, .events = "/a b"};
    static struct options own = {.hang_limit = 5};
    char terms[RETRY_TERMS_SIZE];
    retry_terms_write(&(struct retry_contact){4000, TOKEN}, &given, terms);
    retry_terms_lend(terms, &own);
    assert_int_equal(own.attempt, 3);
    assert_int_equal(own.hang_limit, 5);
    assert_int_equal(own.port, 2000);
    assert_string_equal(own.events, "/a b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_end_at_the_program_in_every_spelling),
        cmocka_unit_test(changes_come_last_in_each_component),
        cmocka_unit_test(a_job_goes_on_unless_it_ends_or_is_preempted),
        cmocka_unit_test(no_kill_counts_only_where_sbatch_reads_it),
        cmocka_unit_test(the_steps_own_options_win_over_those_lent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
