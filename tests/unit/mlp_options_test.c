#include "examples/mlp/error.h"
#include "examples/mlp/options.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#undef fail /* cmocka has its own */
#include <cmocka.h>

/* Arguments are separated by bars, so that they can hold spaces. */
static bool parse(options_t *options, const char *line)
{
    static char copy[256];
    char *argv[32] = {"ddp-mlp"}, *rest = *line ? copy : NULL;
    int argc = 1;
    snprintf(copy, sizeof copy, "%s", line);
    while (rest)
        argv[argc++] = strsep(&rest, "|");
    return options_parse(options, argc, argv);
}

static void defaults(void **state)
{
    (void)state;
    options_t o;
    assert_true(parse(&o, ""));
    assert_true(o.num_samples == 512 && o.input_dim == 10 && o.batch_size == 1 && o.steps == 1);
    assert_true(o.lr == 0.001 && o.log_interval == 10 && o.compare_params && !o.cleanup);
    assert_true(o.hidden_count == 1 && !o.adam && !o.tensor_parallel);

    assert_true(parse(&o, "--data|d|--epochs|2"));
    assert_true(o.steps == UNLIMITED && o.epochs == 2 && o.hidden_count == 3);
}

static void values_as_people_type_them(void **state)
{
    (void)state;
    options_t o;
    assert_true(parse(&o, "--hidden|256, 128 ,010|--optimizer|Adam\r|--parallelism= TENSOR|"
                          "--steps|1e3|--lr|3E-4\r|--seed|18446744073709551615|--batch-size|+8"));
    assert_true(o.hidden_count == 3 && o.hidden[0] == 256 && o.hidden[2] == 10);
    assert_true(o.adam && o.tensor_parallel && o.steps == 1000 && o.seed == UINT64_MAX);
    assert_true(o.batch_size == 8 && o.lr > 2.99999e-4 && o.lr < 3.00001e-4);
}

static void switches_take_a_value_too(void **state)
{
    (void)state;
    options_t o;
    assert_true(
        parse(&o, "--checkpoint|c|--resume=Yes|--overwrite|0|--cleanup|on|--compare-params=off"));
    assert_true(o.resume && !o.overwrite && o.cleanup && !o.compare_params);
    assert_true(parse(&o, "--resume=false|--no-compare-params=no|--overwrite|--steps|1"));
    assert_true(!o.resume && o.compare_params && o.overwrite);
}

static void the_last_flag_wins(void **state)
{
    (void)state;
    options_t o;
    assert_true(parse(&o, "--hidden|1,2|--hidden|3|--compare-params|--no-compare-params"));
    assert_true(o.hidden_count == 1 && o.hidden[0] == 3 && !o.compare_params);
}

static void refusals_name_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"--batch-size|0", "--batch-size needs a whole number from 1"},
        {"--steps|-1", "not '-1'"},
        {"--steps|1.5", "not '1.5'"},
        {"--steps|10,000", "not '10,000'"},
        {"--steps|nan", "not 'nan'"},
        {"--steps|", "not ''"},
        {"--seed|18446744073709551616", "--seed needs"},
        {"--num-samples|1e12", "to 100000000"},
        {"--lr|0,01", "such as 0.001, not '0,01'"},
        {"--lr|0", "--lr needs a positive"},
        {"--lr|inf", "--lr needs a positive"},
        {"--lr|nan", "--lr needs a positive"},
        {"--lr", "--lr needs a value"},
        {"--resume=maybe", "--resume needs no value, or on or off"},
        {"--cleanup|maybe", "unexpected argument 'maybe'"},
        {"--checkpoint|c|--resume|--overwrite", "give only one"},
        {"--checkpoint|new/c|--metrics|./new/../new//c", "the same file"},
        {"--checkpoint|c|--metrics|c.tmp", "the same file"},
        {"--checkpoint|c|--metrics|c.lock", "the same file"},
        {"--checkpoint|p/rank-0.safetensors|--param-dir|./p/", "--param-dir would replace"},
        {"--hidden|8,,8", "not '8,,8'"},
        {"--hidden|256 128", "such as 256,128"},
        {"--hidden|256|128", "unexpected argument '128'"},
        {"--optimizer|adamw", "one of sgd|adam"},
        {"--optimizer|adam w", "one of sgd|adam"},
        {"--batch_size|4", "unknown option '--batch_size'; write --batch-size"},
        {"--LOG_INTERVAL=4", "write --log-interval"},
        {"--steps|2|-lr|4", "unknown option '-lr'; write --lr"},
        {"--momentum|0.9", "unknown option '--momentum'; see --help"},
        {"--checkpoint|c\r", "holds a carriage return"},
        {"--checkpoint=~/a.st", "write $HOME/a.st"},
        {"--resume", "--resume needs --checkpoint"},
        {"--checkpoint-interval|5", "--checkpoint-interval needs --checkpoint"},
        {"--checkpoint|--resume", "--checkpoint needs a path"},
        {"--checkpoint|a|--metrics|a", "the same file"},
        {"--data|d|--input-dim|3", "describe synthetic data"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        options_t o;
        if (parse(&o, cases[i][0]) || !strstr(error_message(), cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], error_message());
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults),
        cmocka_unit_test(values_as_people_type_them),
        cmocka_unit_test(switches_take_a_value_too),
        cmocka_unit_test(the_last_flag_wins),
        cmocka_unit_test(refusals_name_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
