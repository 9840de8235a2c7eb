/* Memory, byte strings and UTF-8. The process is short-lived, so little is freed. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { EXIT_BREAKING = 1, EXIT_USAGE = 2, EXIT_ERROR = 3 };

typedef struct { const char *start, *end; } Span;
typedef struct { char *bytes; size_t size, capacity; } Text; /* NUL-terminated once added to */

_Noreturn void fail(int exit_code, const char *format, ...);
void *reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

Span span_of(const char *string);
bool span_is(Span span, const char *string);
bool span_starts(Span span, const char *prefix);
bool ends_with(const char *string, const char *suffix);
bool listed(Span word, const char *const *words); /* words ends with NULL */
int utf16_units(char utf8_byte);

void add(Text *text, const char *string);
void add_span(Text *text, Span span);
void add_format(Text *text, const char *format, ...);
void add_utf8(Text *text, Span bytes); /* a byte that is not UTF-8 becomes U+FFFD */
void add_quoted(Text *text, Span bytes); /* as a JSON string */
Span text_span(const Text *text);
char *join(const char *first, const char *separator, const char *second);
