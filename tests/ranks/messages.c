/* The rules of coll_send and coll_recv. */
#include "tests/ranks/harness.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const size_t counts[] = {300001, 0, 1, 70001, 17, 2049, 1, 0, 200000, 3};
enum { MESSAGES = LENGTH(counts) };

static void receive_ramp(size_t count, int salt, int peer, int tag)
{
    int32_t *values = allocate((count + 1) * sizeof *values);
    values[count] = -7;
    MUST(coll_recv(world, count ? values : NULL, count, COLL_INT32, peer, tag));
    check_ramp(values, count, salt, peer + 1);
    CHECK(values[count] == -7, "wrote past %zu elements", count);
    free(values);
}

/* Each rank sends all messages `distance` ranks up, and receives them as `order` says. */
static void pass_along(int distance, const int *tags, const int *order)
{
    int32_t *sent[MESSAGES];
    coll_request_t *requests[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        sent[i] = make_ramp(counts[i], i, rank + 1);
        MUST(coll_isend(world, sent[i], counts[i], COLL_INT32, (rank + distance) % size, tags[i],
                        &requests[i]));
    }
    check_allreduce(world, 100);
    for (int i = 0; i < MESSAGES; i++)
        receive_ramp(counts[order[i]], order[i], (rank + size - distance) % size, tags[order[i]]);
    for (int i = 0; i < MESSAGES; i++) {
        MUST(coll_wait(requests[i]));
        free(sent[i]);
    }
}

/* Distance 0 is the rank itself. */
static void one_tag_keeps_order(void)
{
    for (int distance = 0; distance < size; distance++)
        pass_along(distance, (int[MESSAGES]){0}, (int[]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
}

static void tags_overtake(void)
{
    static const int tags[] = {0, 1, 1 << 8, 1 << 16, 1 << 24, 1 << 30, INT_MAX, 0, 1, 0};
    for (int distance = 0; distance < 2; distance++)
        pass_along(distance % size, tags, (int[]){6, 5, 4, 3, 2, 1, 8, 0, 7, 9});
}

static void receives_posted_first(void)
{
    int32_t *got = allocate(size * sizeof *got), mine = rank;
    coll_request_t **requests = allocate(size * sizeof(coll_request_t *));
    for (int peer = 0; peer < size; peer++)
        MUST(coll_irecv(world, &got[peer], 1, COLL_INT32, peer, 5, &requests[peer]));
    MUST(coll_barrier(world));
    for (int peer = size - 1; peer >= 0; peer--)
        MUST(coll_send(world, &mine, 1, COLL_INT32, peer, 5));
    for (int peer = 0; peer < size; peer++) {
        MUST(coll_wait(requests[peer]));
        CHECK(got[peer] == peer, "rank %d's message holds %d", peer, got[peer]);
    }
    free(requests);
    free(got);
}

static void communicators_are_separate(void)
{
    coll_comm_t *other;
    MUST(coll_split(world, 0, rank, &other));
    int32_t sent[] = {1, 2}, got[2];
    int right = (rank + 1) % size, left = (rank + size - 1) % size;
    coll_request_t *requests[2];
    MUST(coll_isend(world, &sent[0], 1, COLL_INT32, right, 0, &requests[0]));
    MUST(coll_isend(other, &sent[1], 1, COLL_INT32, right, 0, &requests[1]));
    MUST(coll_recv(other, &got[1], 1, COLL_INT32, left, 0));
    MUST(coll_recv(world, &got[0], 1, COLL_INT32, left, 0));
    MUST(coll_wait(requests[0]));
    MUST(coll_wait(requests[1]));
    CHECK(got[0] == 1 && got[1] == 2, "received %d and %d", got[0], got[1]);
    MUST(coll_finalize(other));
}

static void bad_arguments_fail_alone(void)
{
    int32_t value = 0;
    coll_request_t *request = (coll_request_t *)&value;
    EXPECT(COLL_ERR_ARGUMENT, coll_send(world, &value, 1, COLL_INT32, size, 0));
    EXPECT(COLL_ERR_ARGUMENT, coll_recv(world, &value, 1, COLL_INT32, -1, 0));
    EXPECT(COLL_ERR_ARGUMENT, coll_send(world, NULL, 1, COLL_INT32, 0, 0));
    EXPECT(COLL_ERR_ARGUMENT, coll_send(world, &value, 1, (coll_dtype_t)99, 0, 0));
    EXPECT(COLL_ERR_ARGUMENT, coll_recv(world, &value, SIZE_MAX / 2, COLL_INT32, 0, 0));
    EXPECT(COLL_ERR_ARGUMENT, coll_isend(world, &value, 1, COLL_INT32, 0, 0, NULL));
    EXPECT(COLL_ERR_ARGUMENT, coll_irecv(world, &value, 1, COLL_INT32, 0, -1, &request));
    CHECK(!request, "a failed call left a request");
    CHECK(strstr(coll_last_error(), "tag"), "the message is: %s", coll_last_error());
    check_allreduce(world, 10);
}

/* Rank 0 sends int32. Rank 1 must neither accept them nor write past its buffer. */
static void check_refused(size_t sent_count, size_t count, coll_dtype_t dtype)
{
    coll_comm_t *comm;
    int32_t *values = make_ramp(sent_count, 1, 1);
    int32_t *buffer = allocate((count + sent_count) * sizeof *buffer);
    MUST(coll_split(world, 0, rank, &comm));
    if (rank == 0) {
        coll_status_t sent = coll_send(comm, values, sent_count, COLL_INT32, 1, 0);
        CHECK(sent == COLL_OK || sent == COLL_ERR_MISMATCH, "%s", coll_last_error());
    } else if (rank == 1) {
        EXPECT(COLL_ERR_MISMATCH, coll_recv(comm, buffer, count, dtype, 0, 0));
        check_ramp(buffer + count, sent_count, 0, 0);
    }
    coll_finalize(comm);
    free(buffer);
    free(values);
}

static void disagreement_is_refused(void)
{
    const size_t chunk = (size_t)127 * 1024 / sizeof(int32_t); /* as the library cuts messages */
    check_refused(4, 3, COLL_INT32);
    check_refused(4, 5, COLL_INT32);
    check_refused(4, 0, COLL_INT32);
    check_refused(4, 4, COLL_FLOAT32);
    check_refused(chunk, chunk / 2, COLL_INT32);
    check_refused(9 * chunk, 2 * chunk, COLL_INT32);
    check_refused(2 * chunk, 9 * chunk, COLL_INT32);
}

/* Rank 0 has two receives from any rank posted first, and makes the others once all have sent. */
static void from_any_rank(void)
{
    enum { TAG = 7, EARLY = 2 };
    for (size_t i = 0; i < 4; i++) {
        int32_t *sent = make_ramp(counts[i], 1, rank + 1), *got[EARLY + 1];
        int sources[EARLY + 1] = {0}, seen = 0;
        coll_request_t *sends[2], *early[EARLY] = {0};
        for (int j = 0; j <= EARLY; j++)
            got[j] = make_ramp(counts[i], 0, 0);
        for (int j = 0; rank == 0 && j < EARLY; j++)
            MUST(coll_irecv_any(world, got[j], counts[i], COLL_INT32, TAG, &sources[j], &early[j]));
        for (int j = 0; j < 2; j++)
            MUST(coll_isend(world, sent, counts[i], COLL_INT32, 0, TAG, &sends[j]));
        MUST(coll_barrier(world));
        for (int j = 0; rank == 0 && j < 2 * size; j++) {
            int at = j < EARLY ? j : EARLY;
            MUST(j < EARLY
                     ? coll_wait(early[j])
                     : coll_recv_any(world, got[at], counts[i], COLL_INT32, TAG, &sources[at]));
            check_ramp(got[at], counts[i], 1, sources[at] + 1);
            seen += sources[at] + 1;
        }
        CHECK(rank || seen == 2 * triangle(size), "the sources add up to %d", seen);
        for (int j = 0; j < 2; j++)
            MUST(coll_wait(sends[j]));
        for (int j = 0; j <= EARLY; j++)
            free(got[j]);
        free(sent);
    }
}

static void the_oldest_receive_wins(void)
{
    int32_t got[3];
    coll_request_t *requests[3];
    MUST(coll_irecv_any(world, &got[0], 1, COLL_INT32, 0, NULL, &requests[0]));
    MUST(coll_irecv(world, &got[1], 1, COLL_INT32, rank, 0, &requests[1]));
    MUST(coll_irecv_any(world, &got[2], 1, COLL_INT32, 0, NULL, &requests[2]));
    for (int32_t i = 0; i < 3; i++)
        MUST(coll_send(world, &i, 1, COLL_INT32, rank, 0));
    for (int i = 0; i < 3; i++) {
        MUST(coll_wait(requests[i]));
        CHECK(got[i] == i, "receive %d got message %d", i, got[i]);
    }
}

static void transport_is_named(void)
{
    char text[64], cut[4];
    EXPECT(COLL_ERR_ARGUMENT, coll_peer_transport(world, size, text, sizeof text));
    receives_posted_first();
    MUST(coll_peer_transport(world, (rank + 1) % size, text, sizeof text));
    MUST(coll_peer_transport(world, (rank + 1) % size, cut, sizeof cut));
    CHECK(strlen(cut) == 3 && strncmp(text, cut, 3) == 0, "\"%s\" was cut to \"%s\"", text, cut);
}

int main(int argc, char **argv)
{
    static const scenario_t all[] = {
        SCENARIO(one_tag_keeps_order),      SCENARIO(tags_overtake),
        SCENARIO(receives_posted_first),    SCENARIO(communicators_are_separate),
        SCENARIO(bad_arguments_fail_alone), SCENARIO(disagreement_is_refused),
        SCENARIO(transport_is_named),       SCENARIO(from_any_rank),
        SCENARIO(the_oldest_receive_wins),
    };
    return run_scenarios(all, LENGTH(all), argc, argv);
}
