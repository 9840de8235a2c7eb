#include "json.h"

#include <string.h>

enum { MAX_DEPTH = 200 };

/* Each take_ function moves `rest` past what it names, and says whether that was there. */
static bool take_any(Span *rest, const char *characters) {
    if (rest->start == rest->end || !*rest->start || !strchr(characters, *rest->start)) return false;
    rest->start++;
    return true;
}

static bool take_run(Span *rest, const char *characters) {
    const char *start = rest->start;
    while (take_any(rest, characters)) {}
    return rest->start > start;
}

static void skip_space(Span *rest) { take_run(rest, " \t\r\n"); }

static bool take_token(Span *rest, const char *token) {
    skip_space(rest);
    if (!span_starts(*rest, token)) return false;
    rest->start += strlen(token);
    return true;
}

static bool take_escape(Span *rest) {
    if (!take_any(rest, "u")) return take_any(rest, "\"\\/bfnrt");
    for (int i = 0; i < 4; i++)
        if (!take_any(rest, "0123456789abcdefABCDEF")) return false;
    return true;
}

static bool take_string(Span *rest) {
    if (!take_token(rest, "\"")) return false;
    while (rest->start < rest->end) {
        unsigned char c = *rest->start++;
        if (c == '"') return true;
        if (c < ' ' || (c == '\\' && !take_escape(rest))) return false;
    }
    return false;
}

static bool take_number(Span *rest) {
    static const char DIGITS[] = "0123456789";
    take_any(rest, "-");
    if (!take_any(rest, "0") && !take_run(rest, DIGITS)) return false;
    if (take_any(rest, ".") && !take_run(rest, DIGITS)) return false;
    if (!take_any(rest, "eE")) return true;
    take_any(rest, "+-");
    return take_run(rest, DIGITS);
}

static bool take_value(Span *rest, int depth) {
    if (depth > MAX_DEPTH) return false;
    bool is_object = take_token(rest, "{");
    if (is_object || take_token(rest, "[")) {
        const char *closer = is_object ? "}" : "]";
        if (take_token(rest, closer)) return true;
        do {
            if (is_object && !(take_string(rest) && take_token(rest, ":"))) return false;
            if (!take_value(rest, depth + 1)) return false;
        } while (take_token(rest, ","));
        return take_token(rest, closer);
    }
    if (span_starts(*rest, "\"")) return take_string(rest);
    return take_token(rest, "true") || take_token(rest, "false") || take_token(rest, "null") || take_number(rest);
}

static Span next_value(Span *rest) {
    skip_space(rest);
    const char *start = rest->start;
    return take_value(rest, 0) ? (Span){start, rest->start} : (Span){0};
}

bool json_is_valid(Span document) {
    bool has_value = take_value(&document, 0);
    skip_space(&document);
    return has_value && document.start == document.end;
}

Span json_member(Span object, const char *key) {
    if (!take_token(&object, "{")) return (Span){0};
    do {
        Span name = json_string(next_value(&object));
        take_token(&object, ":");
        Span value = next_value(&object);
        if (span_is(name, key)) return value;
    } while (take_token(&object, ","));
    return (Span){0};
}

Span json_string(Span value) {
    return span_starts(value, "\"") ? (Span){value.start + 1, value.end - 1} : (Span){0};
}
