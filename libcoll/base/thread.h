#ifndef COLL_BASE_THREAD_H
#define COLL_BASE_THREAD_H

#include <coll.h>
#include <pthread.h>

/* Starts a named thread with all signals blocked, so that they reach the host program. */
coll_status_t thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                           void *argument);

#endif
