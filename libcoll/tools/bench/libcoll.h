/* libcoll as a library under test. */
#ifndef BENCH_LIBCOLL_H
#define BENCH_LIBCOLL_H

#include "libcoll/tools/bench/workload.h"

/* Once per process. Both end the program with libcoll's message if they fail. */
library_t libcoll_open(void);
coll_comm_t *libcoll_comm(void);
int libcoll_local_size(void);
void libcoll_close(void);

#endif
