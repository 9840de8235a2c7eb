#include "mcp.h"

#include <stdio.h>
#include <string.h>

#include "dates.h"
#include "faults.h"
#include "json.h"
#include "rules.h"

enum { PARSE_ERROR = -32700, INVALID_REQUEST = -32600, UNKNOWN_METHOD = -32601, UNKNOWN_TOOL = -32602 };

static const char *const PROTOCOLS[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", NULL};

static void add_error(Text *out, int code, const char *message) {
    add_format(out, "\"error\":{\"code\":%d,\"message\":\"%s\"}", code, message);
}

static void add_greeting(Text *out, Span params) {
    Span asked = json_string(json_member(params, "protocolVersion"));
    add(out, "\"result\":{\"protocolVersion\":");
    add_quoted(out, listed(asked, PROTOCOLS) ? asked : span_of(PROTOCOLS[0]));
    add(out, ",\"capabilities\":{\"tools\":{\"listChanged\":false}},"
             "\"serverInfo\":{\"name\":\"docswatcher\",\"title\":\"DocsWatcher specimen\",\"version\":");
    add_quoted(out, span_of(reported_version()));
    add(out, "},\"instructions\":\"Ask check_api before relying on a model or an API version.\"}");
}

static void add_tools(Text *out) {
    add(out, "\"result\":{\"tools\":[{\"name\":\"check_api\","
             "\"description\":\"Says whether a model, API version, endpoint or method has a shutdown date.\","
             "\"inputSchema\":{\"type\":\"object\",\"properties\":{\"value\":{\"type\":\"string\"}},"
             "\"required\":[\"value\"]}}]}");
}

static const Contract *contract_named(Span value) {
    for (const Contract *contract = CONTRACTS; contract < CONTRACTS + CONTRACT_COUNT; contract++)
        if (span_is(value, strrchr(contract->id, ':') + 1)) return contract;
    return NULL;
}

static const char *verdict_on(const Contract *contract, int today) {
    if (!contract) return "NO_KNOWN_DEPRECATION";
    if (!contract->change->effective) return "CHANGED";
    return parse_date(contract->change->effective) < today ? "RETIRED" : "RETIRING";
}

static void add_interpretation(Text *out, const Contract *contract) {
    const char *kind = strchr(contract->id, ':') + 1, *key = strchr(kind, ':') + 1;
    add_format(out, "{\"kind\":\"%.*s\",\"key\":\"%s\"}", (int)(key - 1 - kind), kind, key);
}

static void add_match(Text *out, const Change *change, int today) {
    add_format(out, "{\"id\":\"%s\",\"provider\":\"%s\",\"title\":\"%s\",\"severity\":\"%s\",\"status\":\"%s\"",
               change->id, change->provider, change->title, SEVERITY_NAMES[change->severity],
               change->expired ? "expired" : "active");
    if (change->effective)
        add_format(out, ",\"effective\":\"%s\",\"daysRemaining\":%d", change->effective,
                   parse_date(change->effective) - today);
    add(out, "}");
}

static void add_check(Text *out, Span arguments, int today) {
    Span value = json_member(arguments, "value");
    if (!json_string(value).start) {
        add(out, "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"value must be a string\"}],\"isError\":true}");
        return;
    }
    const Contract *contract = contract_named(json_string(value));
    const char *answer = contract ? contract->change->title : "No change is known";
    add_format(out, "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"%s\"}],", answer);
    add(out, "\"structuredContent\":{\"query\":{\"value\":");
    add_span(out, value);
    add(out, ",\"interpretedAs\":[");
    if (contract) add_interpretation(out, contract);
    add_format(out, "]},\"verdict\":\"%s\",\"answer\":\"%s\",\"matches\":[", verdict_on(contract, today), answer);
    if (contract) add_match(out, contract->change, today);
    add_format(out, "],\"knowledgeBase\":{\"version\":\"%s\",\"changes\":%d,\"providers\":%d,"
                    "\"lastVerified\":\"2026-09-24\"}},\"isError\":false}",
               KNOWLEDGE_VERSION, CHANGE_COUNT, provider_count());
}

static void add_outcome(Text *out, Span method, Span params, int today) {
    if (span_is(method, "initialize")) add_greeting(out, params);
    else if (span_is(method, "ping")) add(out, "\"result\":{}");
    else if (span_is(method, "tools/list")) add_tools(out);
    else if (!span_is(method, "tools/call")) add_error(out, UNKNOWN_METHOD, "Unknown method");
    else if (!span_is(json_string(json_member(params, "name")), "check_api")) add_error(out, UNKNOWN_TOOL, "Unknown tool");
    else add_check(out, json_member(params, "arguments"), today);
}

static void answer(Span line, int today) {
    Text decoded = {0}, out = {0};
    add_utf8(&decoded, line);
    bool valid = json_is_valid(text_span(&decoded));
    Span request = valid ? text_span(&decoded) : (Span){0};
    Span id = json_member(request, "id"), method = json_string(json_member(request, "method"));
    if (method.start && !id.start) return; /* a notification */

    add(&out, "{\"jsonrpc\":\"2.0\",\"id\":");
    add_span(&out, id.start ? id : span_of("null"));
    add(&out, ",");
    if (!valid) add_error(&out, PARSE_ERROR, "Not JSON");
    else if (!method.start) add_error(&out, INVALID_REQUEST, "No method");
    else add_outcome(&out, method, json_member(request, "params"), today);
    add(&out, "}\n");
    write_stdout(&out);
}

int serve_mcp(int today) {
    fprintf(stderr, "docswatcher mcp %s ready: %d deprecation records, %d providers\n", reported_version(),
            CHANGE_COUNT, provider_count());
    Text line = {0};
    for (int c = 0; c != EOF;) {
        line.size = 0;
        while ((c = getchar()) != EOF && c != '\n') {
            char byte = c;
            add_span(&line, (Span){&byte, &byte + 1});
        }
        if (line.size && !span_is(text_span(&line), "\r")) answer(text_span(&line), today);
    }
    return 0;
}
