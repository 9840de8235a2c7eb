#include "rules.h"

#include <string.h>

const char *const SEVERITY_NAMES[] = {"breaking", "warning", "info"};

/* Grouped by provider. */
enum { GEMINI_LIMIT, ASSISTANTS_END, DALL_E_END, TURBO_END, PREVIEW_END, SHOPIFY_END, SOURCES_END };
const Change CHANGES[] = {
    [GEMINI_LIMIT] = {"googleai-gemini-2-5-new-users-limited-2026", "googleai",
                      "Gemini 2.5 is limited for new users", INFO, NULL, false},
    [ASSISTANTS_END] = {"openai-assistants-api-shutdown-2026", "openai",
                        "The Assistants API shuts down", BREAKING, "2026-08-26", true},
    [DALL_E_END] = {"openai-dall-e-2-shutdown-2026", "openai",
                    "dall-e-2 shuts down", BREAKING, "2026-05-12", true},
    [TURBO_END] = {"openai-gpt-4-turbo-shutdown-2026", "openai",
                   "gpt-4-turbo shuts down", BREAKING, "2026-10-23", false},
    [PREVIEW_END] = {"openai-gpt-4-5-preview-shutdown-2025", "openai",
                     "gpt-4.5-preview shuts down", BREAKING, "2025-07-14", true},
    [SHOPIFY_END] = {"shopify-api-version-2024-10-unsupported-2025", "shopify",
                     "API version 2024-10 loses support", BREAKING, "2025-10-16", true},
    [SOURCES_END] = {"stripe-sources-api-deprecated", "stripe",
                     "The Sources API is deprecated", WARNING, NULL, false},
};

enum { GEMINI, ASSISTANTS_URL, ASSISTANTS_CALL, DALL_E, TURBO, PREVIEW, SHOPIFY, SOURCES_URL, SOURCE_CALL, SOURCES_CALL };
const Contract CONTRACTS[] = {
    [GEMINI] = {"googleai:model:gemini-2.5-flash", &CHANGES[GEMINI_LIMIT]},
    [ASSISTANTS_URL] = {"openai:endpoint:POST /v1/assistants", &CHANGES[ASSISTANTS_END]},
    [ASSISTANTS_CALL] = {"openai:sdk_method:beta.assistants.create", &CHANGES[ASSISTANTS_END]},
    [DALL_E] = {"openai:model:dall-e-2", &CHANGES[DALL_E_END]},
    [TURBO] = {"openai:model:gpt-4-turbo", &CHANGES[TURBO_END]},
    [PREVIEW] = {"openai:model:gpt-4.5-preview", &CHANGES[PREVIEW_END]},
    [SHOPIFY] = {"shopify:api_version:2024-10", &CHANGES[SHOPIFY_END]},
    [SOURCES_URL] = {"stripe:endpoint:POST /v1/sources", &CHANGES[SOURCES_END]},
    [SOURCE_CALL] = {"stripe:sdk_method:Source.create", &CHANGES[SOURCES_END]},
    [SOURCES_CALL] = {"stripe:sdk_method:sources.create", &CHANGES[SOURCES_END]},
};

enum { OPENAI_PYTHON, STRIPE_JAVA, STRIPE_NODE };
const Package PACKAGES[] = {
    [OPENAI_PYTHON] = {"requirements.txt", "openai"},
    [STRIPE_JAVA] = {"pom.xml", "<artifactId>stripe-java</artifactId>"},
    [STRIPE_NODE] = {"package.json", "\"stripe\""},
};

static const char *const PYTHON[] = {".py", NULL};
static const char *const JAVA[] = {".java", NULL};
static const char *const JAVASCRIPT[] = {".js", ".jsx", ".mjs", ".cjs", NULL};
static const char *const TYPESCRIPT[] = {".ts", ".tsx", NULL};

const Rule RULES[] = {
    {"googleai.literal.model", "gemini-2.5-flash", {&CONTRACTS[GEMINI]}},
    {"openai.literal.model-gpt", "dall-e-2", {&CONTRACTS[DALL_E]}},
    {"openai.literal.model-gpt", "gpt-4-turbo", {&CONTRACTS[TURBO]}},
    {"openai.literal.model-gpt", "gpt-4.5-preview", {&CONTRACTS[PREVIEW]}},
    {"shopify.literal.api-version-path", "2024-10", {&CONTRACTS[SHOPIFY]}, .preceded_by = "/admin/api/"},
    {"openai.python.assistants-create", ".beta.assistants.create(",
     {&CONTRACTS[ASSISTANTS_URL], &CONTRACTS[ASSISTANTS_CALL]}, .package = &PACKAGES[OPENAI_PYTHON], PYTHON},
    {"stripe.java.source-create", "Source.create(",
     {&CONTRACTS[SOURCES_URL], &CONTRACTS[SOURCE_CALL]}, .package = &PACKAGES[STRIPE_JAVA], JAVA},
    {"stripe.javascript.sources-create", ".sources.create(",
     {&CONTRACTS[SOURCES_URL], &CONTRACTS[SOURCES_CALL]}, .package = &PACKAGES[STRIPE_NODE], JAVASCRIPT},
    {"stripe.typescript.sources-create", ".sources.create(",
     {&CONTRACTS[SOURCES_URL], &CONTRACTS[SOURCES_CALL]}, .package = &PACKAGES[STRIPE_NODE], TYPESCRIPT},
};

int provider_count(void) {
    int count = 1;
    for (int i = 1; i < CHANGE_COUNT; i++) count += strcmp(CHANGES[i].provider, CHANGES[i - 1].provider) != 0;
    return count;
}
