/* The proof of a key, framing, and the env wireup's store. */
#include "libcoll/wireup/store.h"
#include "libcoll/wireup/wireup.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include <cmocka.h>

static void assert_hmac(const void *secret, size_t size, const char *text, const char *expected)
{
    hmac_key_t key = hmac_key(secret, size);
    uint8_t mac[HMAC_BYTES];
    char hex[2 * HMAC_BYTES + 1];
    hmac(&key, text, strlen(text), mac);
    for (size_t i = 0; i < HMAC_BYTES; i++)
        snprintf(hex + 2 * i, 3, "%02x", mac[i]);
    assert_string_equal(hex, expected);
}

static void hmac_matches_rfc_4231(void **state)
{
    (void)state;
    uint8_t long_key[131];
    memset(long_key, 0xaa, sizeof long_key);
    assert_hmac("Jefe", 4, "what do ya want for nothing?",
                "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
    assert_hmac(long_key, sizeof long_key, "Test Using Larger Than Block-Size Key - Hash Key First",
                "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54");
}

static frame_t greeting(handshake_t *from)
{
    return (frame_t){GREETING_FRAME, sizeof from->mine, &from->mine};
}

static void a_handshake_needs_the_key_at_both_ends(void **state)
{
    (void)state;
    hmac_key_t key = hmac_key("a", 1), other = hmac_key("b", 1);
    handshake_t server = handshake_start(), client = handshake_start();
    frame_t from_server = greeting(&server), from_client = greeting(&client);
    assert_int_equal(handshake_call(&client, &key, &from_server), HANDSHAKE_PENDING);

    assert_int_equal(handshake_serve(&server, &other, &from_client), HANDSHAKE_DENIED);
    assert_memory_equal(server.mine.proof, (uint8_t[HMAC_BYTES]){0}, HMAC_BYTES);
    assert_int_equal(handshake_call(&client, &key, &from_server), HANDSHAKE_DENIED);
    assert_int_equal(handshake_call(&client, &key, &from_client), HANDSHAKE_DENIED); /* an echo */
    handshake_t later = handshake_start();                                           /* a replay */
    assert_int_equal(handshake_serve(&later, &key, &from_client), HANDSHAKE_DENIED);

    assert_int_equal(handshake_serve(&server, &key, &from_client), HANDSHAKE_PROVEN);
    assert_int_equal(handshake_call(&client, &key, &from_server), HANDSHAKE_PROVEN);
}

static void frames_arrive_whole_and_in_order_before_the_end(void **state)
{
    (void)state;
    static char large[1 << 20]; /* clang-tidy takes many minutes over an initialiser */
    large[0] = 1;
    large[sizeof large - 1] = 2;
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    channel_t near = channel_adopt(fds[0]), far = channel_adopt(fds[1]);
    frame_t frame;
    far.limit = sizeof large;
    channel_send(&near, 1, large, sizeof large);
    channel_send(&near, 2, NULL, 0);
    assert_true(near.queued);
    while (!channel_receive(&far, &frame))
        assert_false(channel_receive(&near, &frame) || far.error);
    assert_memory_equal(frame.body, large, sizeof large);
    channel_receive(&near, &frame);
    channel_close(&near);
    channel_send(&far, 3, NULL, 0); /* fails, which must not hide what has come */
    assert_true(channel_receive(&far, &frame));
    assert_int_equal(frame.type, 2);
    assert_false(channel_receive(&far, &frame));
    assert_int_equal(far.error, EPIPE);
    channel_close(&far);
}

static store_reply_t ask(store_table_t *table, store_request_t request, uint8_t nonce)
{
    store_reply_t reply, decoded;
    request.contact = (contact_t){{nonce}, "host", .count = 1};
    assert_true(store_answer(table, &(frame_t){STORE_FRAME, sizeof request, &request}, &reply));
    assert_true(store_reply_decode(&(frame_t){STORE_FRAME, sizeof reply, &reply}, &decoded));
    return decoded;
}

static void the_store_keeps_the_first_of_each_rank(void **state)
{
    (void)state;
    store_entry_t entries[3] = {{.contact.count = 1}};
    store_table_t table = {.generation = 4, .size = 3, .entries = entries};
    store_request_t one = {4, 1, 3, .wanted = 0}, two = {4, 2, 3, .wanted = 1};
    assert_int_equal(ask(&table, two, 20).answer, STORE_NOT_YET);
    assert_int_equal(ask(&table, (store_request_t){5, 1, 3, .wanted = 0}, 11).answer,
                     STORE_OTHER_INIT);
    assert_non_null(
        strstr(ask(&table, (store_request_t){4, 8, 9, .wanted = 0}, 12).text, "WORLD_SIZE=9"));
    assert_int_equal(ask(&table, one, 10).answer, STORE_FOUND);
    assert_non_null(strstr(ask(&table, one, 13).text, "RANK=1 is taken"));
    assert_int_equal(ask(&table, two, 20).contact.nonce[0], 10);
    assert_int_equal(table.served, 2);
}

static contact_t stored;

static int put(void *context, const char *key, const void *value, size_t size)
{
    (void)context, (void)key;
    memcpy(&stored, value, size);
    return 0;
}

static int get(void *context, const char *key, void *value, size_t capacity, size_t *size,
               double timeout)
{
    (void)context, (void)key;
    memcpy(value, &stored, *size = capacity);
    return timeout == 0; /* the search for earlier generations */
}

/* Rank 0 puts `contact`, and rank 1 gets it. */
static coll_status_t use_store(int rank, const char *secret, contact_t *contact)
{
    wireup_t *wireup;
    setenv("COLL_SECRET", secret, 1);
    assert_int_equal(callback_open(&(coll_config_t){.rank = rank, 2, {NULL, put, get}}, &wireup),
                     COLL_OK);
    coll_status_t status = rank ? wireup->get(wireup, 0, contact, 1) : wireup->put(wireup, contact);
    wireup_close(wireup);
    return status;
}

static void a_host_programs_store_gives_a_stranger_nothing(void **state)
{
    (void)state;
    contact_t mine, found;
    assert_int_equal(contact_create(&mine, "127.0.0.1"), COLL_OK);
    assert_int_equal(use_store(0, "ours", &mine), COLL_OK);
    assert_null(memmem(&stored, sizeof stored, mine.nonce, NONCE_BYTES));
    assert_int_equal(use_store(1, "ours", &found), COLL_OK);
    assert_memory_equal(&found, &mine, sizeof mine);
    assert_int_equal(use_store(1, "theirs", &found), COLL_ERR_CONFIG);
    stored.port++;
    assert_int_equal(use_store(1, "ours", &found), COLL_ERR_CONFIG);
}

static void loopback_is_told_by_the_text_of_master_addr(void **state)
{
    (void)state;
    static const char *const names[] = {"n1",
                                        "127.0.0.1",
                                        "10.0.0.127",
                                        "127.1",
                                        "::",
                                        "[::1]",
                                        "0.0.0.0",
                                        " LocalHost\r",
                                        "localhost.example.org",
                                        "localhost.localdomain",
                                        "notlocalhost",
                                        "ip6-localhost"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        setenv("MASTER_ADDR", names[i], 1);
        assert_int_equal(env_is_loopback(), i % 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_programs_store_gives_a_stranger_nothing),
        cmocka_unit_test(loopback_is_told_by_the_text_of_master_addr),
        cmocka_unit_test(hmac_matches_rfc_4231),
        cmocka_unit_test(a_handshake_needs_the_key_at_both_ends),
        cmocka_unit_test(frames_arrive_whole_and_in_order_before_the_end),
        cmocka_unit_test(the_store_keeps_the_first_of_each_rank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
