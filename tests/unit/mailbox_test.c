#include "libcoll/engine/mailbox.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void equal_keys_keep_their_order_as_the_table_grows(void **state)
{
    (void)state;
    enum { KEYS = 3000, COPIES = 3 };
    static mail_t mails[COPIES][KEYS];
    static mailbox_t box;
    mailbox_init(&box);
    for (int copy = 0; copy < COPIES; copy++)
        for (int i = 0; i < KEYS; i++)
            mailbox_add(&box, &mails[copy][i], (mail_key_t){(uint64_t)i % 2, i % 3 - 1, i / 6});
    assert_true(box.bucket_count >= (size_t)KEYS * COPIES);
    for (int i = KEYS - 1; i >= 0; i--) {
        mail_key_t key = mails[0][i].key;
        mailbox_remove(&box, &mails[1][i]);
        for (int copy = 0; copy < COPIES; copy += 2) {
            assert_ptr_equal(mailbox_find(&box, key), &mails[copy][i]);
            mailbox_remove(&box, &mails[copy][i]);
        }
        assert_null(mailbox_find(&box, key));
    }
    mailbox_free(&box);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_keys_keep_their_order_as_the_table_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
