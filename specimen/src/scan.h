/* From a folder to findings: walk.c picks the files, scan.c reads them, findings.c merges the hits. */
#pragma once
#include "rules.h"
#include "text.h"

typedef struct {
    const char *path;
    int line, column;
    Span snippet;
    const Rule *rule;
} Evidence;

typedef struct {
    const Contract *contract;
    Evidence *evidence;
    size_t count, capacity;
} Finding;

typedef struct {
    Finding items[CONTRACT_COUNT];
    size_t count;
} Findings;

typedef struct {
    Evidence *hits;
    size_t count, capacity;
    bool declared[PACKAGE_COUNT];
} Scan;

void scan_tree(Scan *scan, const char *root);
void scan_file(Scan *scan, const char *path, Span content); /* both must outlive any hit in them */
Findings merge_hits(Scan *scan, bool include_low);
bool has_breaking(const Findings *findings);
const char *file_name(const char *path);
