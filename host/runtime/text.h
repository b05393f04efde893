/* Text built piece by piece in a caller's array. */
#ifndef MYCEL_RUNTIME_TEXT_H
#define MYCEL_RUNTIME_TEXT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __MINGW32__
#define PRINTF_STYLE gnu_printf
#else
#define PRINTF_STYLE printf
#endif
#define PRINTF_LIKE(index) [[gnu::format(PRINTF_STYLE, index, (index) + 1)]]

/* Appends to the string in `text`, cutting it short at `capacity`. */
PRINTF_LIKE(3) void myc_append(char *text, size_t capacity, const char *format, ...);
#define APPEND(array, ...) myc_append(array, sizeof(array), __VA_ARGS__)

/* In any letter case. */
bool myc_contains(const char *text, const char *part);

/* A value, so that it can be an argument: printf("%s", myc_join(dims, 5, "x").text). */
typedef struct joined {
    char text[192];
} joined;

joined myc_join(const int64_t *values, int count, const char *separator);

/* Both have a decimal point in any locale. The second is false unless all the text is a number. */
joined myc_real_text(float value);
bool myc_read_real(const char *text, double *value);

/* One of the words of `choices`, "a|b|c". */
joined myc_word_at(const char *choices, int64_t index);

#endif
