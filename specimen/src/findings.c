/* Merges hits into one finding a contract, in DocsWatcher's order. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "scan.h"

static const char *const TEST_FOLDERS[] = {"test", "tests", "__tests__", "spec", "specs", "fixtures", NULL};
static const char *const PROSE_EXTENSIONS[] = {".md", ".rst", ".txt", ".adoc"};

static bool is_low_confidence(const char *path) {
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1)
        if (listed((Span){path, slash}, TEST_FOLDERS)) return true;
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT(PROSE_EXTENSIONS); i++)
        if (!strcasecmp(extension, PROSE_EXTENSIONS[i])) return true;
    return strstr(path, ".test.") || strstr(path, ".spec.") || strstr(path, "_test.") || ends_with(path, "Test.java");
}

static int compare_evidence(const void *left, const void *right) {
    const Evidence *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    if (!order) order = a->line - b->line;
    if (!order) order = a->column - b->column;
    return order ? order : strcmp(a->rule->detector, b->rule->detector);
}

static int compare_findings(const void *left, const void *right) {
    const Contract *a = ((const Finding *)left)->contract, *b = ((const Finding *)right)->contract;
    const char *a_date = a->change->effective, *b_date = b->change->effective;
    int order = a_date && b_date ? strcmp(a_date, b_date) : !a_date - !b_date;
    if (!order) order = (int)a->change->severity - (int)b->change->severity;
    return order ? order : strcmp(a->id, b->id);
}

static bool supports(const Scan *scan, const Rule *rule, const Contract *contract) {
    if (rule->package && !scan->declared[rule->package - PACKAGES]) return false;
    return rule->contracts[0] == contract || rule->contracts[1] == contract;
}

Findings merge_hits(Scan *scan, bool include_low) {
    Findings findings = {0};
    if (scan->count) qsort(scan->hits, scan->count, sizeof(Evidence), compare_evidence);
    for (const Contract *contract = CONTRACTS; contract < CONTRACTS + CONTRACT_COUNT; contract++) {
        Finding finding = {contract};
        bool reported = false;
        for (size_t i = 0; i < scan->count; i++) {
            const Evidence *hit = &scan->hits[i];
            if (!supports(scan, hit->rule, contract)) continue;
            if (finding.count && !compare_evidence(hit, &finding.evidence[finding.count - 1])) continue;
            finding.evidence = reserve(finding.evidence, &finding.capacity, finding.count + 1, sizeof *hit);
            finding.evidence[finding.count++] = *hit;
            reported = reported || include_low || !is_low_confidence(hit->path);
        }
        if (reported) findings.items[findings.count++] = finding;
    }
    qsort(findings.items, findings.count, sizeof(Finding), compare_findings);
    return findings;
}

bool has_breaking(const Findings *findings) {
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].contract->change->severity == BREAKING) return true;
    return false;
}
