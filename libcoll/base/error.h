/* This thread's last message, and the trace that COLL_LOG asks for. */
#ifndef COLL_BASE_ERROR_H
#define COLL_BASE_ERROR_H

#include <coll.h>

enum { ERROR_TEXT_BYTES = 1024 };

/* The arguments may include coll_last_error(), to put context around a message. */
void error_record(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Records the message and yields `status`. A macro, so that static analysis sees the value. */
#define error_set(status, ...) (error_record(__VA_ARGS__), (status))

/* Appends to the string in `text`, and cuts what does not fit. */
void error_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Writes one line to stderr. Callers check settings_t.log first. */
void log_info(int rank, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Writes one line to stderr, unasked. Callers see to it that a job does so only once. */
void log_notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
