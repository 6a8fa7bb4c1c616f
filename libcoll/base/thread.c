#include "libcoll/base/thread.h"

#include "libcoll/base/error.h"

#include <signal.h>
#include <string.h>

coll_status_t thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                           void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return error_set(COLL_ERR_RESOURCE, "cannot start the thread %s: %s", name,
                         strerror(error));
    pthread_setname_np(*thread, name);
    return COLL_OK;
}
