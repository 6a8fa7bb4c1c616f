/* The forked reader's work: from a capture to a result. */
#ifndef DDP_READER_H
#define DDP_READER_H

#include "spank/watch/inspection.h"
#include "spank/watch/stack/capture.h"

enum { READER_DRAFTS = 4 };

/* Hands in a draft before each step that may be slow or crash, READER_DRAFTS at most. */
void reader_run(const struct capture *capture, enum depth depth,
                void (*hand_in)(const struct inspected *, void *), void *argument);

#endif
