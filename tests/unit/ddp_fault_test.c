/* What root writes into slurmd's log, from bytes that a user can choose. */
#include "spank/step/fault.h"
#include "tests/unit/ddp_fixtures.h"

#include <regex.h>
#include <stdlib.h>
#include <unistd.h>

static const char *worded(struct fault fault)
{
    static char words[FAULT_WORDS_SIZE];
    char frame[FAULT_FRAME_SIZE];
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    fault_post(ends[1], &fault);
    close(ends[1]);
    bool is_fault = read(ends[0], frame, sizeof frame) == sizeof frame && fault_word(frame, words);
    close(ends[0]);
    return is_fault ? words : NULL;
}

static void users_text_cannot_leave_its_field(void **state)
{
    (void)state;
    assert_string_equal(
        worded((struct fault){"failure", true, false, 3, "n2 uid=0", "%n \"\\\n\x9b"}),
        "cause=failure rank=3 node=n2\\x20uid\\x3d0 widespread=no "
        "text=\"%n \\x22\\x5c?\\x9b\"");
    assert_string_equal(worded(fault_at_start("", "why")),
                        "cause=start rank=- node=- widespread=no text=\"why\"");
    assert_null(worded((struct fault){0}));
}

static void scramble(char *text, size_t size, unsigned *seed)
{
    size_t length = rand_r(seed) % 2 ? size - 1 : 1 + rand_r(seed) % (size - 1);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(1 + rand_r(seed) % 255);
}

static void any_fault_gives_one_whole_line(void **state)
{
    unsigned seed = 1;
    regex_t form;
    (void)state;
    regcomp(&form, "^cause=[^ =]+ rank=[0-9]+ node=[^ =]+ widespread=yes text=\"[ !#-~]+\"$",
            REG_EXTENDED);
    for (int round = 0; round < 500; round++) {
        struct fault fault = {.has_rank = true, .is_widespread = true, .rank = INT32_MAX};
        scramble(fault.cause, sizeof fault.cause, &seed);
        scramble(fault.node, sizeof fault.node, &seed);
        scramble(fault.text, sizeof fault.text, &seed);
        assert_int_equal(regexec(&form, worded(fault), 0, NULL, 0), 0);
    }
    regfree(&form);
}

static void a_frame_without_an_end_is_no_fault(void **state)
{
    char frame[FAULT_FRAME_SIZE], words[FAULT_WORDS_SIZE];
    (void)state;
    memset(frame, 'x', sizeof frame);
    assert_false(fault_word(frame, words));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(users_text_cannot_leave_its_field),
        cmocka_unit_test(any_fault_gives_one_whole_line),
        cmocka_unit_test(a_frame_without_an_end_is_no_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
