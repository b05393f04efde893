#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

constexpr int MESSAGE_CAPACITY = 4096;

static thread_local char message[MESSAGE_CAPACITY];

void myc_set_error(const char *format, ...)
{
    /* The arguments may quote the message that this one replaces. */
    char next[MESSAGE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(next, sizeof next, format, arguments);
    va_end(arguments);
    memcpy(message, next, strlen(next) + 1);
}

const char *mycel_last_error(void)
{
    return message;
}

const char *mycel_version(void)
{
    return MYCEL_VERSION;
}
