/* Whatever passes message_valid must be safe to merge, judge and word. */
#include "libcoll/control/message.h"
#include "libcoll/judge/words.h"

#include <stdlib.h>

enum { SIZE = 4 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void judge_report(report_t *report)
{
    member_t members[SIZE];
    char settings[SIZE][SETTING_BYTES];
    int scratch[2 * SIZE];
    memcpy(members, report->records, sizeof members);
    memcpy(settings, &report->history, sizeof settings);
    history_t history = {.first = 3, .end = 200};
    history_merge(&history, &report->history);
    roll_t roll = {SIZE, members, report->records, scratch, 1, history.difference % 2, settings};
    finding_t findings[] = {judge_stalls(&roll, &(uint64_t){0}),
                            judge_mismatch(&roll, history.difference), judge_settings(&roll)};
    for (int i = 0; i < 3; i++)
        if (findings[i].status)
            words_for(&findings[i], &roll, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    /* Short inputs also stand for a whole report, whose records they fill first. */
    size_t records = SIZE * sizeof(record_t), given = size - 2;
    bool whole = data[0] > MESSAGE_KINDS;
    frame_t frame = {whole ? MESSAGE_REPORT : data[0], whole ? sizeof(report_t) + records : given,
                     NULL};
    frame.body = calloc(1, max_size(frame.size, 1));
    for (size_t i = 0; i < given && i < frame.size; i++)
        ((uint8_t *)frame.body)[whole ? (sizeof(report_t) + i) % frame.size : i] = data[2 + i];
    int ranks = whole ? SIZE : data[1] % (SIZE + 1);
    if (message_valid(&frame, SIZE, ranks)) {
        if (frame.type == MESSAGE_REPORT && ranks == SIZE)
            judge_report(frame.body);
        if (frame.type == MESSAGE_VERDICT &&
            strlen(((verdict_t *)frame.body)->text) >= ERROR_TEXT_BYTES)
            abort();
    }
    free(frame.body);
    return 0;
}
