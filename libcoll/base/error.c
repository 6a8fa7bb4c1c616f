#include "libcoll/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_message[ERROR_TEXT_BYTES];

void error_record(const char *format, ...)
{
    char text[ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_message, text, strlen(text) + 1);
}

void error_append(char *text, size_t size, const char *format, ...)
{
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}

void log_info(int rank, const char *format, ...)
{
    char text[ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "libcoll: rank %d: %s\n", rank, text);
}

void log_notice(const char *format, ...)
{
    char text[ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "libcoll: %s\n", text);
}

const char *coll_last_error(void)
{
    return last_message;
}

const char *coll_strerror(coll_status_t status)
{
    static const char *const phrases[] = {
        [COLL_OK] = "success",
        [COLL_ERR_ARGUMENT] = "bad argument",
        [COLL_ERR_CONFIG] = "bad setting",
        [COLL_ERR_RESOURCE] = "out of resources",
        [COLL_ERR_WIREUP] = "the ranks could not find each other",
        [COLL_ERR_TRANSPORT] = "transport failure",
        [COLL_ERR_PEER] = "another rank failed",
        [COLL_ERR_TIMEOUT] = "timed out",
        [COLL_ERR_MISMATCH] = "the ranks' calls disagree",
        [COLL_ERR_ABORTED] = "aborted",
    };
    return (unsigned)status <= COLL_ERR_ABORTED ? phrases[status] : "unknown status";
}
