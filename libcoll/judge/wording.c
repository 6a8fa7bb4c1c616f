#include "libcoll/judge/judge.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_RANGES = 12 };

void verdict_add(verdict_t *verdict, const char *format, ...)
{
    size_t length = strlen(verdict->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(verdict->text + length, sizeof verdict->text - length, format, arguments);
    va_end(arguments);
}

void verdict_add_rank(verdict_t *verdict, const member_t *members, int rank)
{
    const member_t *member = &members[rank];
    verdict_add(verdict, "rank %d", rank);
    if (member->host[0] && member->world_rank >= 0)
        verdict_add(verdict, " (%.*s, world rank %d)", HOST_BYTES, member->host,
                    member->world_rank);
    else if (member->host[0])
        verdict_add(verdict, " (%.*s)", HOST_BYTES, member->host);
}

void verdict_add_ranks(verdict_t *verdict, int size, bool (*chosen)(const void *, int),
                       const void *context)
{
    int ranges = 0, unlisted = 0;
    for (int rank = 0; rank < size; rank++) {
        if (!chosen(context, rank))
            continue;
        int first = rank;
        while (rank + 1 < size && chosen(context, rank + 1))
            rank++;
        if (ranges == MOST_RANGES) {
            unlisted += rank - first + 1;
            continue;
        }
        verdict_add(verdict, "%s%d", ranges++ ? "," : "", first);
        if (rank > first)
            verdict_add(verdict, "-%d", rank);
    }
    if (unlisted)
        verdict_add(verdict, " and %d more", unlisted);
    if (!ranges)
        verdict_add(verdict, "none");
}
