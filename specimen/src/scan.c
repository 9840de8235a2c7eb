/* Finds the rules' texts in one file. A call is recognised by its shape, within one line. */
#include <ctype.h>
#include <string.h>

#include "scan.h"

enum { MAX_SNIPPET_UNITS = 200, MAX_RECEIVER_SIZE = 200 };

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

typedef struct {
    const char *path;
    int number;
    Span text, snippet;
} Line;

static bool is_one_of(char c, const char *set) { return c && strchr(set, c); }
static bool in_identifier(char c) { return isalnum((unsigned char)c) || is_one_of(c, "_$") || c & 0x80; }
static bool in_name(char c) { return isalnum((unsigned char)c) || is_one_of(c, "_-"); }

static Span snippet_of(Span line) {
    while (line.start < line.end && isspace((unsigned char)*line.start)) line.start++;
    while (line.start < line.end && isspace((unsigned char)line.end[-1])) line.end--;
    const char *end = line.start;
    for (int units = 0; end < line.end && (units += utf16_units(*end)) <= MAX_SNIPPET_UNITS;) end++;
    return (Span){line.start, end};
}

/* Whether `text` stands at `at` as a whole name: gpt-4-turbo is not in gpt-4-turbo-preview. */
static bool has_name(Span line, const char *at, const char *text) {
    if (!span_starts((Span){at, line.end}, text)) return false;
    const char *after = at + strlen(text);
    if (after + 1 < line.end && after[0] == '.' && isdigit((unsigned char)after[1])) return false;
    return !(at > line.start && in_name(at[-1])) && !(after < line.end && in_name(*after));
}

static const char *literal_start(Span line, const char *at, const Rule *rule) {
    const char *context = rule->preceded_by ? rule->preceded_by : "";
    size_t size = strlen(context);
    bool in_context = (size_t)(at - line.start) >= size && span_is((Span){at - size, at}, context);
    return in_context && has_name(line, at, rule->text) ? at : NULL;
}

/* The start of the whole call, receiver included: `OpenAI().beta` begins at the O. */
static const char *call_start(Span line, const char *at, const Rule *rule) {
    if (!span_starts((Span){at, line.end}, rule->text)) return NULL;
    bool needs_receiver = *at == '.';
    if (!needs_receiver && at > line.start && in_identifier(at[-1])) return NULL;
    const char *start = at;
    for (int depth = 0; start > line.start && at - start < MAX_RECEIVER_SIZE; start--) {
        char c = start[-1];
        if (is_one_of(c, ")]")) depth++;
        else if (depth && is_one_of(c, "([")) depth--;
        else if (!depth && c != '.' && !in_identifier(c)) break;
    }
    return needs_receiver && start == at ? NULL : start;
}

static void scan_line(Scan *scan, const Line *line, const Rule *rule) {
    const char *comment_mark = ends_with(line->path, ".py") ? "#" : "//";
    char quote = 0;
    bool escaped = false;
    int column = 1;
    for (const char *at = line->text.start; at < line->text.end; column += utf16_units(*at++)) {
        if (rule->package) { /* strings and line comments hold no calls */
            if (escaped) escaped = false;
            else if (quote && *at == '\\') escaped = true;
            else if (quote && *at == quote) quote = 0;
            else if (!quote && is_one_of(*at, "\"'`")) quote = *at;
            if (quote) continue;
            if (span_starts((Span){at, line->text.end}, comment_mark)) return;
        }
        if (*at != *rule->text) continue;
        const char *start = (rule->package ? call_start : literal_start)(line->text, at, rule);
        if (!start) continue;
        Evidence hit = {line->path, line->number, column, line->snippet, rule};
        while (start < at) hit.column -= utf16_units(*start++);
        scan->hits = reserve(scan->hits, &scan->capacity, scan->count + 1, sizeof hit);
        scan->hits[scan->count++] = hit;
    }
}

static bool applies(const Rule *rule, const char *path) {
    if (!rule->package) return !ends_with(path, ".lock") && strcmp(file_name(path), "package-lock.json");
    for (const char *const *extension = rule->extensions; *extension; extension++)
        if (ends_with(path, *extension)) return true;
    return false;
}

static bool declares(const Line *line, const Package *package) {
    if (strcmp(file_name(line->path), package->manifest) || span_starts(line->snippet, "#")) return false;
    for (const char *at = line->text.start; at < line->text.end; at++)
        if (has_name(line->text, at, package->declaration)) return true;
    return false;
}

void scan_file(Scan *scan, const char *path, Span content) {
    /* DocsWatcher keeps the mark. A healthy twin has to be indifferent to it. */
    if (span_starts(content, BYTE_ORDER_MARK)) content.start += strlen(BYTE_ORDER_MARK);
    bool applicable[RULE_COUNT];
    for (int i = 0; i < RULE_COUNT; i++) applicable[i] = applies(&RULES[i], path);

    for (int number = 1; content.start < content.end; number++) {
        const char *line_feed = memchr(content.start, '\n', content.end - content.start);
        Span text = {content.start, line_feed ? line_feed : content.end};
        Line line = {path, number, text, snippet_of(text)};
        for (int i = 0; i < PACKAGE_COUNT; i++) scan->declared[i] |= declares(&line, &PACKAGES[i]);
        for (int i = 0; i < RULE_COUNT; i++)
            if (applicable[i]) scan_line(scan, &line, &RULES[i]);
        content.start = line_feed ? line_feed + 1 : content.end;
    }
}
