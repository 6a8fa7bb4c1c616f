#include "libcoll/control/message.h"

#include "libcoll/control/ballot.h"

size_t message_limit(int size)
{
    return sizeof(entry_t) + ADDRESS_BYTES + (size_t)size * GATHER_BYTES;
}

static bool is_rank_or_none(int32_t rank, int size)
{
    return rank >= -1 && rank < size;
}

static bool record_valid(const record_t *record, int size)
{
    return record->presence < PRESENCE_KINDS && record->wait.kind < WAIT_KINDS &&
           is_rank_or_none(record->rank, size) && is_rank_or_none(record->wait.peer, size) &&
           is_rank_or_none(record->awaited, size) && is_rank_or_none(record->unreachable, size) &&
           record->witness >= 0 && record->witness < size;
}

static bool is_text(const verdict_t *verdict)
{
    return memchr(verdict->text, 0, sizeof verdict->text);
}

static bool report_valid(const frame_t *frame, int size, int ranks)
{
    const report_t *report = frame->body;
    if (frame->size != sizeof *report + (size_t)ranks * sizeof(record_t) ||
        !is_text(&report->earlier) || report->history.end < report->history.first ||
        report->history.end - report->history.first > CALL_LOG_LENGTH)
        return false;
    for (int i = 0; i < ranks; i++)
        if (!record_valid(&report->records[i], size))
            return false;
    return true;
}

static bool verdict_valid(const verdict_t *verdict, int size)
{
    const finding_t *finding = &verdict->finding;
    return finding->status >= COLL_OK && finding->status <= COLL_ERR_ABORTED &&
           is_rank_or_none(finding->culprit, size) && is_rank_or_none(finding->witness, size) &&
           finding->alike.count <= RANK_RUNS && is_text(verdict);
}

static bool ballot_valid(const frame_t *frame, int size)
{
    const ballot_t *ballot = frame->body;
    return frame->size == ballot_bytes(size) && ballot->stance < STANCES &&
           verdict_valid(&ballot->verdict, size);
}

static bool holds_records(const frame_t *frame, int ranks)
{
    return frame->size % (uint32_t)ranks == 0 && frame->size / (uint32_t)ranks <= GATHER_BYTES;
}

static bool has_rank(const frame_t *frame, int size)
{
    return *(const uint32_t *)frame->body < (uint32_t)size;
}

bool message_valid(const frame_t *frame, int size, int ranks)
{
    bool up = ranks > 0;
    switch (frame->type) {
    case MESSAGE_JOIN:
        return up && frame->size == sizeof(join_t);
    case MESSAGE_GATHER:
        return up && holds_records(frame, ranks);
    case MESSAGE_TABLE:
        return !up && holds_records(frame, size);
    case MESSAGE_WANT:
        return frame->size == sizeof(uint32_t) && has_rank(frame, size);
    case MESSAGE_ENTRY:
        return frame->size >= sizeof(entry_t) && has_rank(frame, size);
    case MESSAGE_STALLED:
        return up && frame->size % sizeof(uint64_t) == 0;
    case MESSAGE_HEARD:
        return !up && frame->size == 0;
    case MESSAGE_ROLL_CALL:
        return !up && frame->size == sizeof(question_t);
    case MESSAGE_REPORT:
        return up && report_valid(frame, size, ranks);
    case MESSAGE_VERDICT:
    case MESSAGE_LAST_WORDS:
        return frame->size == sizeof(verdict_t) && verdict_valid(frame->body, size) &&
               ((const verdict_t *)frame->body)->finding.status;
    case MESSAGE_BALLOT:
        return ballot_valid(frame, size);
    case MESSAGE_GOODBYE:
        return frame->size == 0;
    default:
        return false;
    }
}
