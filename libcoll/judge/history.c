#include "libcoll/judge/history.h"

void history_read(history_t *history, const call_log_t *log)
{
    uint64_t end = atomic_load(&log->started) + 1, stamp;
    signature_t signature;
    *history = (history_t){.first = end, .end = end};
    while (call_log_read(log, history->first - 1, &signature, &stamp))
        history->stamps[--history->first % CALL_LOG_LENGTH] = stamp;
}

static void note_difference(history_t *history, uint64_t number)
{
    if (number && (!history->difference || number < history->difference))
        history->difference = number;
}

void history_merge(history_t *history, const history_t *other)
{
    note_difference(history, other->difference);
    for (uint64_t number = other->first; number < other->end; number++) {
        size_t at = number % CALL_LOG_LENGTH;
        if (number >= history->first && number < history->end &&
            history->stamps[at] != other->stamps[at])
            note_difference(history, number);
    }
    if (other->end > history->end) {
        uint64_t difference = history->difference;
        *history = *other;
        history->difference = difference;
    }
}
