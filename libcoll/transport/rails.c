#include "libcoll/transport/rails.h"

#include <string.h>

enum { UNDEALT = UINT8_MAX };

static int position_of(const rails_card_t *card, const char *name)
{
    for (int i = 0; i < card->count; i++)
        if (strncmp(card->names[i], name, sizeof card->names[i]) == 0)
            return i;
    return -1;
}

static int match_names(const rails_card_t *cards, int size, uint8_t *picks)
{
    int count = 0;
    for (int i = 0; i < cards->count; i++) {
        int rank = 0;
        for (int at; rank < size && (at = position_of(&cards[rank], cards->names[i])) >= 0; rank++)
            picks[rank * MAX_RAILS + count] = (uint8_t)at;
        count += rank == size;
    }
    return count;
}

int rails_match(const rails_card_t *cards, int size, uint8_t *picks)
{
    int fewest = MAX_RAILS;
    bool even = true;
    for (int rank = 0; rank < size; rank++) {
        fewest = cards[rank].count < fewest ? cards[rank].count : fewest;
        even &= cards[rank].count == cards->count;
    }
    int named = even ? 0 : match_names(cards, size, picks);
    if (named)
        return named;
    for (int i = 0; i < size * MAX_RAILS; i++)
        picks[i] = (uint8_t)(i % MAX_RAILS);
    return fewest;
}

int rails_teams(int count, int common)
{
    int teams = count;
    while (count % teams || common % teams)
        teams--;
    return teams;
}

int rails_opened(int count, int common)
{
    int teams = rails_teams(count, common);
    return count / teams + (teams > 1);
}

/* Those with the least choice come first. Ranks that are near to all take their turns in order. */
void rails_deal(const uint8_t *near, int ranks, int teams, uint8_t *team_of)
{
    int members[MAX_RAILS] = {0};
    memset(team_of, UNDEALT, (size_t)ranks);
    for (int choices = 1; choices <= teams + 1; choices++) {
        for (int rank = 0; rank < ranks; rank++) {
            unsigned wanted = choices > teams ? UINT8_MAX : near[rank];
            if (team_of[rank] != UNDEALT ||
                (choices <= teams && __builtin_popcount(wanted) != choices))
                continue;
            int best = -1;
            for (int team = 0; team < teams; team++)
                if (wanted >> team & 1 && members[team] < ranks / teams &&
                    (best < 0 || members[team] < members[best]))
                    best = team;
            if (best >= 0)
                members[team_of[rank] = (uint8_t)best]++;
        }
    }
}
