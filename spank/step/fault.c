#include "spank/step/fault.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

_Static_assert(FAULT_FRAME_SIZE <= PIPE_BUF, "frames of several tasks must not mix");

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define TEXT_CHARACTERS NAME_CHARACTERS " !#$%&'()*+,/:;<=>?@[]^`{|}~"

enum { CAUSE_SHOWN = 16, NODE_SHOWN = 64, TEXT_SHOWN = 256 };

const struct field fault_fields[] = {
    {TEXT(fault, cause)},
    {FLAG(fault, has_rank)},
    {FLAG(fault, is_widespread)},
    {NUMBER(fault, rank, INT32_MAX)},
    {TEXT(fault, node)},
    {TEXT(fault, text)},
    {0},
};

struct fault fault_at_start(const char *node, const char *text)
{
    struct fault fault = {.cause = "start"};
    text_copy(fault.node, sizeof fault.node, node);
    text_copy(fault.text, sizeof fault.text, text);
    return fault;
}

void fault_post(int pipe, const struct fault *fault)
{
    char frame[FAULT_FRAME_SIZE] = "";
    record_write(fault_fields, fault, frame, sizeof frame);
    if (pipe > 0 && *fault->cause && write(pipe, frame, sizeof frame) < 0)
        return; /* it is full, and slurmstepd logs fewer than it holds */
}

/* Appends up to `most` characters. Any byte that is not `plain` becomes \xNN. */
static void append_escaped(char *words, const char *text, const char *plain, size_t most)
{
    for (size_t length = 0; *text; text++) {
        bool is_plain = strchr(plain, *text);
        if ((length += is_plain ? 1 : strlen("\\xNN")) > most)
            return;
        text_append(words, FAULT_WORDS_SIZE, is_plain ? "%c" : "\\x%02x", (unsigned char)*text);
    }
}

bool fault_word(const char *frame, char *words)
{
    struct fault fault;
    if (!memchr(frame, '\0', FAULT_FRAME_SIZE) || !record_read(fault_fields, &fault, &frame) ||
        !*fault.cause)
        return false;
    text_copy(words, FAULT_WORDS_SIZE, "cause=");
    append_escaped(words, fault.cause, NAME_CHARACTERS, CAUSE_SHOWN);
    text_append(words, FAULT_WORDS_SIZE, fault.has_rank ? " rank=%u" : " rank=-", fault.rank);
    text_append(words, FAULT_WORDS_SIZE, " node=");
    append_escaped(words, *fault.node ? fault.node : "-", NAME_CHARACTERS, NODE_SHOWN);
    text_append(words, FAULT_WORDS_SIZE, " widespread=%s text=\"",
                fault.is_widespread ? "yes" : "no");
    append_escaped(words, fault.text, TEXT_CHARACTERS, TEXT_SHOWN);
    text_append(words, FAULT_WORDS_SIZE, "\"");
    return true;
}
