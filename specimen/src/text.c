#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(int exit_code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("docswatcher: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(exit_code);
}

void *reserve(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity) return items;
    *capacity = needed * 2;
    items = realloc(items, *capacity * item_size);
    if (!items) fail(EXIT_ERROR, "Out of memory");
    return items;
}

Span span_of(const char *string) { return (Span){string, string + strlen(string)}; }

bool span_starts(Span span, const char *prefix) {
    for (; *prefix; prefix++, span.start++)
        if (span.start == span.end || *span.start != *prefix) return false;
    return true;
}

bool span_is(Span span, const char *string) {
    return (size_t)(span.end - span.start) == strlen(string) && span_starts(span, string);
}

bool ends_with(const char *string, const char *suffix) {
    size_t size = strlen(string), suffix_size = strlen(suffix);
    return size >= suffix_size && !strcmp(string + size - suffix_size, suffix);
}

bool listed(Span word, const char *const *words) {
    for (; *words; words++)
        if (span_is(word, *words)) return true;
    return false;
}

/* A character's UTF-16 units are all counted at its first byte. */
int utf16_units(char utf8_byte) {
    unsigned char byte = utf8_byte;
    return byte >= 0xF0 ? 2 : (byte & 0xC0) != 0x80;
}

void add_span(Text *text, Span span) {
    size_t size = span.end - span.start;
    text->bytes = reserve(text->bytes, &text->capacity, text->size + size + 1, 1);
    if (size) memcpy(text->bytes + text->size, span.start, size);
    text->bytes[text->size += size] = '\0';
}

void add(Text *text, const char *string) { add_span(text, span_of(string)); }

void add_format(Text *text, const char *format, ...) {
    va_list measured, printed;
    va_start(measured, format);
    va_copy(printed, measured);
    size_t size = vsnprintf(NULL, 0, format, measured);
    text->bytes = reserve(text->bytes, &text->capacity, text->size + size + 1, 1);
    text->size += vsnprintf(text->bytes + text->size, size + 1, format, printed);
    va_end(printed);
    va_end(measured);
}

/* The size of the first character, or 0 if it is cut off, overlong, a surrogate or out of range. */
static int character_size(Span bytes) {
    static const unsigned lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char first = *bytes.start;
    if (first < 0x80) return 1;
    int size = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : 2;
    if (first < 0xC0 || first > 0xF4 || bytes.end - bytes.start < size) return 0;
    unsigned code = first & (0x7F >> size);
    for (int i = 1; i < size; i++) {
        if ((bytes.start[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (bytes.start[i] & 0x3F);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < lowest[size] || code > 0x10FFFF || surrogate ? 0 : size;
}

void add_utf8(Text *text, Span bytes) {
    const char *pending = bytes.start;
    while (bytes.start < bytes.end) {
        int size = character_size(bytes);
        if (size) {
            bytes.start += size;
            continue;
        }
        add_span(text, (Span){pending, bytes.start});
        add(text, "\xEF\xBF\xBD");
        pending = ++bytes.start;
    }
    add_span(text, (Span){pending, bytes.end});
}

void add_quoted(Text *text, Span bytes) {
    add(text, "\"");
    for (const char *at = bytes.start; at < bytes.end; at++) {
        unsigned char byte = *at;
        if (byte >= ' ' && byte != '"' && byte != '\\') continue;
        add_utf8(text, (Span){bytes.start, at});
        add_format(text, byte < ' ' ? "\\u%04X" : "\\%c", byte);
        bytes.start = at + 1;
    }
    add_utf8(text, bytes);
    add(text, "\"");
}

Span text_span(const Text *text) { return (Span){text->bytes, text->bytes + text->size}; }

char *join(const char *first, const char *separator, const char *second) {
    Text joined = {0};
    add_format(&joined, "%s%s%s", first, separator, second);
    return joined.bytes;
}
