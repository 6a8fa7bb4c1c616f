/*
 * A rank's recent collectives. The engine writes under the communicator's lock; the control
 * thread reads without it, to answer roll calls.
 *
 * Collectives are numbered from 1. Each has a stamp: a hash of the communicator and of all
 * signatures up to its own. Data is accepted only under the receiver's own stamp, so ranks whose
 * calls disagree stall, at that call or a later one, and a roll call finds the cause here.
 */
#ifndef COLL_BASE_CALL_LOG_H
#define COLL_BASE_CALL_LOG_H

#include "libcoll/base/signature.h"
#include "libcoll/base/util.h"

#include <stdatomic.h>
#include <string.h>

/* The engine starts a collective, and logs it, only when all earlier ones are complete. */
enum { CALL_LOG_LENGTH = 256 };

typedef struct {
    _Atomic uint64_t started;          /* the number of the newest collective */
    _Atomic uint64_t completed;        /* `started`, or one less */
    _Atomic uint64_t collective_moves; /* grows whenever a collective advances */
    _Atomic uint64_t message_moves;    /* grows whenever a send or receive advances */
    struct {
        _Atomic uint64_t signature[2], stamp;
    } entries[CALL_LOG_LENGTH];
} call_log_t;

/* A plain store: there is one writer, and a locked instruction would slow tiny calls. */
static inline void call_log_count(_Atomic uint64_t *counter)
{
    uint64_t value = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, value + 1, memory_order_release);
}

/* Logs the next collective and returns its stamp. */
static inline uint64_t call_log_start(call_log_t *log, uint64_t previous_stamp,
                                      const signature_t *signature)
{
    uint64_t words[2];
    memcpy(words, signature, sizeof words);
    uint64_t stamp = hash_step(hash_step(previous_stamp, words[0]), words[1]);
    size_t at = (atomic_load_explicit(&log->started, memory_order_relaxed) + 1) % CALL_LOG_LENGTH;
    atomic_store_explicit(&log->entries[at].signature[0], words[0], memory_order_release);
    atomic_store_explicit(&log->entries[at].signature[1], words[1], memory_order_release);
    atomic_store_explicit(&log->entries[at].stamp, stamp, memory_order_release);
    call_log_count(&log->started);
    return stamp;
}

/* False if that collective has not started, or is too old to be in the log. */
static inline bool call_log_read(const call_log_t *log, uint64_t number, signature_t *signature,
                                 uint64_t *stamp)
{
    if (number == 0 || number > atomic_load(&log->started))
        return false;
    size_t at = number % CALL_LOG_LENGTH;
    uint64_t words[2] = {atomic_load(&log->entries[at].signature[0]),
                         atomic_load(&log->entries[at].signature[1])};
    memcpy(signature, words, sizeof words);
    *stamp = atomic_load(&log->entries[at].stamp);
    return atomic_load(&log->started) - number < CALL_LOG_LENGTH - 1;
}

#endif
