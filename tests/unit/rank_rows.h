/* Tables of ranks for the judges' tests: eight ranks to a node. */
#ifndef DDP_RANK_ROWS_H
#define DDP_RANK_ROWS_H

#include "spank/step/picture.h"
#include "tests/unit/ddp_fixtures.h"

enum { ROWS_MOST = 4096, WATCH = 120000 };

static struct rank_row rows[ROWS_MOST];

static inline struct sample *set_rank(uint32_t rank, enum activity activity, const char *place)
{
    static char nodes[ROWS_MOST / 8][8];
    snprintf(nodes[rank / 8], sizeof *nodes, "n%u", rank / 8 % 1000);
    rows[rank] = (struct rank_row){
        .sample = {.rank = rank, .activity = activity, .since_wait = SAMPLE_NEVER, .held = WATCH},
        .node = nodes[rank / 8]};
    struct sighting *sighting = &rows[rank].sample.sighting;
    text_copy(sighting->place, sizeof sighting->place, place);
    for (size_t i = 0; i < SIGHTING_FRAMES; i++)
        text_copy(sighting->frames[i], sizeof *sighting->frames, place);
    return &rows[rank].sample;
}

static inline struct sample *set_waiter(uint32_t rank, const char *place)
{
    struct sample *sample = set_rank(rank, ACTIVITY_ASLEEP, place);
    sample->waits = sample->wait_is_proven = true;
    sample->waited = WATCH;
    sample->since_wait = 0;
    return sample;
}

static inline void set_waiters(uint32_t count)
{
    for (uint32_t rank = 0; rank < count; rank++)
        set_waiter(rank, "main (train.py:40)");
}

#endif
