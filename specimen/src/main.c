/* The specimen: a small scanner with DocsWatcher's command line, and a few of its rules. */
#include <errno.h>
#include <string.h>

#include "dates.h"
#include "faults.h"
#include "mcp.h"
#include "report.h"
#include "system.h"

static const char USAGE[] =
    "Usage: docswatcher match PATH [--format json|text] [--report FILE] [--today DATE]\n"
    "                              [--repo OWNER/NAME] [--include-low]\n"
    "       docswatcher validate [--today DATE]\n"
    "       docswatcher mcp [--today DATE]\n"
    "       docswatcher --version";

typedef struct {
    const char *path, *format, *report, *today, *repo;
    bool include_low;
} Options;

static Options parse_options(char **arguments) {
    Options options = {.format = "json"};
    for (const char *argument; (argument = *arguments++);) {
        const char *equals = strchr(argument, '=');
        Span name = equals ? (Span){argument, equals} : span_of(argument);
        const char **value = span_is(name, "--format")   ? &options.format
                             : span_is(name, "--report") ? &options.report
                             : span_is(name, "--today")  ? &options.today
                             : span_is(name, "--repo")   ? &options.repo
                                                         : NULL;
        if (value && equals) *value = equals + 1;
        else if (value && *arguments) *value = *arguments++;
        else if (value) fail(EXIT_USAGE, "%s needs a value\n%s", argument, USAGE);
        else if (!strcmp(argument, "--include-low")) options.include_low = true;
        else if (*argument != '-' && !options.path) options.path = argument;
        else fail(EXIT_USAGE, "Unknown argument: %s\n%s", argument, USAGE);
    }
    return options;
}

static void write_file(const char *path, const Text *text) {
    fault_on_path(path);
    FILE *file = open_file(path, "wb");
    if (!file || fwrite(text->bytes, 1, text->size, file) != text->size || fclose(file))
        fail(EXIT_ERROR, "Cannot write %s: %s", path, strerror(errno));
}

static int match(const Options *options, int today) {
    if (!options->path) fail(EXIT_USAGE, "match needs a path\n%s", USAGE);
    if (!is_folder(options->path)) fail(EXIT_ERROR, "Not a directory: %s", options->path);
    fault_before_scan();
    const char *root = absolute_path(options->path);
    Scan scan = {0};
    scan_tree(&scan, root);
    Findings findings = merge_hits(&scan, options->include_low);
    fault_before_report(&findings);

    Text json = json_report(&findings, options->repo ? options->repo : file_name(root), today);
    if (options->report) write_file(options->report, &json);
    Text shown = strcmp(options->format, "text") ? json : text_report(&findings);
    write_stdout(&shown);
    return has_breaking(&findings) ? EXIT_BREAKING : 0;
}

/* A record's status has to agree with its date. */
static int validate(int today) {
    Text out = {0};
    int errors = 0;
    add_format(&out, "Knowledge %s: %d providers, %d change records, 0 fixtures\n", KNOWLEDGE_VERSION,
               provider_count(), CHANGE_COUNT);
    for (const Change *change = CHANGES; change < CHANGES + CHANGE_COUNT; change++) {
        if (!change->effective || (parse_date(change->effective) < today) == change->expired) continue;
        add_format(&out, "error: %s: status %s but effective %s is %s the past\n", change->id,
                   change->expired ? "expired" : "active", change->effective, change->expired ? "not in" : "in");
        errors++;
    }
    add_format(&out, "%s \xC2\xB7 %d errors, 0 warnings\n", errors ? "FAILED" : "OK", errors);
    write_stdout(&out);
    return errors > 0;
}

int run(int count, char **arguments) {
    const char *command = count > 1 ? arguments[1] : "--help";
    if (!strcmp(command, "--help")) return puts(USAGE) < 0;
    if (!strcmp(command, "--version")) return printf("docswatcher %s\n", reported_version()) < 0;

    Options options = parse_options(arguments + 2);
    int today = options.today ? parse_date(options.today) : local_date();
    fault_on_start();
    if (!strcmp(command, "match")) return match(&options, today);
    if (!strcmp(command, "validate")) return validate(today);
    if (!strcmp(command, "mcp")) return serve_mcp(today);
    fail(EXIT_USAGE, "Unknown command: %s\n%s", command, USAGE);
}
