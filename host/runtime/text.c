#include "runtime/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

void myc_append(char *text, size_t capacity, const char *format, ...)
{
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + length, capacity - length, format, arguments);
    va_end(arguments);
}

joined myc_join(const int64_t *values, int count, const char *separator)
{
    joined result = {""};
    for (int i = 0; i < count; i++)
        APPEND(result.text, "%s%" PRId64, i > 0 ? separator : "", values[i]);
    return result;
}

joined myc_word_at(const char *choices, int64_t index)
{
    joined result = {""};
    for (int64_t i = 0; i < index; i++)
        choices += strcspn(choices, "|") + 1;
    APPEND(result.text, "%.*s", (int)strcspn(choices, "|"), choices);
    return result;
}

bool myc_contains(const char *text, const char *part)
{
    for (; *text; text++)
        if (strncasecmp(text, part, strlen(part)) == 0)
            return true;
    return false;
}

/* An application's locale may write numbers with a comma, and the library's text never does. */
static char decimal_point(void)
{
    char half[8] = "";
    APPEND(half, "%.1f", 0.5);
    return half[1];
}

static void swap_points(char *text)
{
    const char point = decimal_point();
    for (; *text; text++)
        *text = (char)(*text == '.' ? point : *text == point ? '.' : *text);
}

joined myc_real_text(float value)
{
    joined result = {""};
    APPEND(result.text, "%.9g", value);
    swap_points(result.text);
    return result;
}

bool myc_read_real(const char *text, double *value)
{
    joined local = {""};
    char *end = nullptr;
    APPEND(local.text, "%s", text);
    swap_points(local.text);
    *value = strtod(local.text, &end);
    return *text && (size_t)(end - local.text) == strlen(text);
}
