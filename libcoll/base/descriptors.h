/* UCX reports a lack of descriptors as some other failure, or aborts, so we count them. */
#ifndef COLL_BASE_DESCRIPTORS_H
#define COLL_BASE_DESCRIPTORS_H

#include <stdbool.h>

/* What one more connection takes: a socket each way, and some that UCX opens in passing. */
enum { CONNECTION_DESCRIPTORS = 4 };

/* Whether this process could open that many more. It opens none. */
bool descriptors_left(int count);

#endif
