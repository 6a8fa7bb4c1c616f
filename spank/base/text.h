#ifndef DDP_TEXT_H
#define DDP_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Of those that a task inherits from us. Shell scripts take the ones below for their own. */
enum { DESCRIPTOR_LOWEST = 10 };

/* Why something failed, in words for the user. Empty means that nothing did. */
struct problem {
    char text[768];
};

/* Records the message, and returns false for the caller to pass on. */
bool fail(struct problem *problem, const char *format, ...) PRINTF_LIKE(2);

/* Both cut what does not fit. */
void text_copy(char *buffer, size_t size, const char *text);
void text_append(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3);

/* Copies `length` bytes without the spaces around them. False if they do not fit. */
bool text_trim(char *buffer, size_t size, const char *text, size_t length);

/* Accepts decimal digits alone, from `low` to `high`. NULL is no number. */
bool text_number(const char *text, uint32_t low, uint32_t high, uint32_t *number);

/* Counts the items of a comma-separated list; NULL has none. */
uint32_t text_count_items(const char *list);

bool text_starts_with(const char *text, const char *prefix);

/* Fills the buffer with random hexadecimal digits and a terminator. */
bool text_random(char *buffer, size_t size, struct problem *problem);

#endif
