/* A function that can fail returns false and leaves its message here, for main to print once. */
#ifndef MLP_ERROR_H
#define MLP_ERROR_H

#include <stdbool.h>

enum { ERROR_SIZE = 2048 };

/* The arguments may include error_message(), to add context to it. */
void error_set(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Static storage, valid until the next error_set. */
const char *error_message(void);

/* Records the message and is false: `return fail(...)`. */
#define fail(...) (error_set(__VA_ARGS__), false)

#endif
