#include "report.h"

#include "dates.h"
#include "faults.h"

static void add_evidence(Text *out, const Evidence *evidence) {
    add(out, "      {\n        \"path\": ");
    add_quoted(out, span_of(evidence->path));
    add_format(out, ",\n        \"line\": %d,\n", evidence->line);
    if (!fault_hides("column")) add_format(out, "        \"column\": %d,\n", evidence->column);
    add(out, "        \"snippet\": ");
    add_quoted(out, evidence->snippet);
    add_format(out, ",\n        \"detector\": \"%s\",\n", evidence->rule->detector);
    add_format(out, "        \"layer\": \"%s\"\n      }", evidence->rule->package ? "callsite" : "literal");
}

static void add_fields(Text *out, const Finding *finding, const char *repo, int today) {
    const Change *change = finding->contract->change;
    add(out, "\n    \"id\": ");
    add_quoted(out, span_of(join(repo, ":", join(change->id, ":", finding->contract->id))));
    add_format(out, ",\n    \"contract\": \"%s\",\n", finding->contract->id);
    add_format(out, "    \"change\": \"%s\",\n", change->id);
    add_format(out, "    \"severity\": \"%s\",\n", SEVERITY_NAMES[change->severity]);
    if (change->effective) {
        add_format(out, "    \"effective\": \"%s\",\n", change->effective);
        add_format(out, "    \"daysRemaining\": %d,\n", parse_date(change->effective) - today);
    } else {
        add(out, "    \"effective\": null,\n    \"daysRemaining\": null,\n");
    }
    add(out, "    \"evidence\": [");
    for (size_t i = 0; i < finding->count; i++) {
        add(out, i ? ",\n" : "\n");
        add_evidence(out, &finding->evidence[i]);
    }
    add(out, "\n    ],\n    \"status\": \"open\",\n    \"snoozedUntil\": null,\n    \"fixPr\": null\n  ");
}

Text json_report(const Findings *findings, const char *repo, int today) {
    Text out = {0};
    add(&out, "[");
    for (size_t i = 0; i < findings->count; i++) {
        add(&out, i ? ",\n  {" : "\n  {");
        if (!fault_hides("finding")) add_fields(&out, &findings->items[i], repo, today);
        add(&out, "}");
    }
    add(&out, findings->count ? "\n]\n" : "]\n");
    return out;
}

Text text_report(const Findings *findings) {
    Text out = {0};
    for (const Finding *finding = findings->items; finding < findings->items + findings->count; finding++) {
        const Change *change = finding->contract->change;
        add_format(&out, "%s  %s  %s\n", SEVERITY_NAMES[change->severity], finding->contract->id, change->title);
        for (size_t i = 0; i < finding->count; i++)
            add_format(&out, "  %s:%d\n", finding->evidence[i].path, finding->evidence[i].line);
    }
    add_format(&out, "%d findings\n", (int)findings->count);
    return out;
}
