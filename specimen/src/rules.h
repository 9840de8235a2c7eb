/* The knowledge: announced changes, the contracts they affect, and how those look in source. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define KNOWLEDGE_VERSION "specimen"

typedef enum { BREAKING, WARNING, INFO } Severity;

typedef struct {
    const char *id, *provider, *title;
    Severity severity;
    const char *effective; /* NULL if no date is announced */
    bool expired;
} Change;

typedef struct {
    const char *id; /* provider:kind:value */
    const Change *change;
} Contract;

typedef struct {
    const char *manifest, *declaration; /* a file's name, and the text in it that names the package */
} Package;

typedef struct {
    const char *detector;
    const char *text;
    const Contract *contracts[2];
    const char *preceded_by;       /* literal rules: context that the column does not include */
    const Package *package;        /* call-site rules: it must be declared somewhere in the tree */
    const char *const *extensions; /* call-site rules: the language's files */
} Rule;

enum { CHANGE_COUNT = 7, CONTRACT_COUNT = 10, PACKAGE_COUNT = 3, RULE_COUNT = 9 };

extern const char *const SEVERITY_NAMES[];
extern const Change CHANGES[CHANGE_COUNT];
extern const Contract CONTRACTS[CONTRACT_COUNT];
extern const Package PACKAGES[PACKAGE_COUNT];
extern const Rule RULES[RULE_COUNT];

int provider_count(void);
