#include "examples/mlp/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static char message[ERROR_SIZE];

void error_set(const char *format, ...)
{
    char text[ERROR_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, sizeof message);
}

const char *error_message(void)
{
    return message;
}
