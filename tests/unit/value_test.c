#include "libcoll/base/value.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static void switches_are_read_as_typed(void **state)
{
    (void)state;
    static const char *const pairs[] = {"0", "1", "off", "ON", "False", "true", "no ", " Yes\r\n"};
    static const char *const wrong[] = {"", " ", "2", "10", "o", "onn", "on off", "yes1", "-1"};
    for (size_t i = 0; i < COUNT(pairs); i++) {
        bool on = !(i % 2);
        assert_true(value_switch(pairs[i], &on));
        assert_int_equal(on, i % 2);
    }
    for (size_t i = 0; i < COUNT(wrong); i++)
        if (value_switch(wrong[i], &(bool){false}))
            fail_msg("'%s' passed for a switch", wrong[i]);
}

static void durations_are_read_as_typed(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {
        {"90", 90},          {" 2.5\r", 2.5},    {"1e3", 1000},         {"90s", 90},
        {"10M", 600},        {"10 min", 600},    {"2h", 7200},          {"1h30m", 5400},
        {"1.5 hours", 5400}, {"500ms", 0.5},     {"00:30:00", 1800},    {"30:00", 1800},
        {"1-00", 86400},     {"1-01:01", 90060}, {"1-01:01:01", 90061}, {"0", 0},
    };
    static const char *const wrong[] = {"",        "s",     "-5",  "5x",  "1h30", "30m1h",
                                        "1:",      ":30",   "1,5", "nan", "inf",  "1e999",
                                        "1:2:3:4", "1:30s", "1-",  "."};
    for (size_t i = 0; i < COUNT(cases); i++) {
        double seconds = -1;
        if (!value_duration(cases[i].text, &seconds) || seconds != cases[i].seconds)
            fail_msg("'%s' gave %g", cases[i].text, seconds);
    }
    for (size_t i = 0; i < COUNT(wrong); i++)
        if (value_duration(wrong[i], &(double){0}))
            fail_msg("'%s' passed for a duration", wrong[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(switches_are_read_as_typed),
        cmocka_unit_test(durations_are_read_as_typed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
