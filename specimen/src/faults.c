/* Every planted defect. Only this file depends on FAULT and VERSION, so a new build compiles little. */
#include "faults.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "system.h"

#ifndef _WIN32
#include <fcntl.h>
#include <pwd.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

/* Decided while compiling, so a build holds no other fault's code or message. */
#define PLANTED(name) (__builtin_strcmp(FAULT, name) == 0)

static _Noreturn void throw_uncaught(const char *exception, const char *frame) {
    fprintf(stderr, "Exception in thread \"main\" %s\n\tat %s\n\tat dev.docswatcher.cli.DocsWatcher.main(DocsWatcher.java:41)\n",
            exception, frame);
    exit(1);
}

static _Noreturn void throw_unregistered_array(void) {
    throw_uncaught(
        "org.graalvm.nativeimage.MissingReflectionRegistrationError: Cannot reflectively instantiate the array class "
        "'dev.docswatcher.engine.Evidence[]'. To allow this operation, add the following to the 'reflection' section "
        "of 'reachability-metadata.json' and rebuild the native image:\n\n"
        "  {\n    \"type\": \"dev.docswatcher.engine.Evidence[]\"\n  }\n\n"
        "The 'reachability-metadata.json' file should be located in 'META-INF/native-image/<group-id>/<artifact-id>/' "
        "of your project. For further help, see "
        "https://www.graalvm.org/latest/reference-manual/native-image/metadata/#reflection",
        "java.base@25/java.lang.reflect.Array.newInstance(Array.java:76)");
}

static void require_checkout(void) {
    char *folder = absolute_path(".");
    while (!is_folder(join(folder, "/", "knowledge"))) {
        char *slash = strrchr(folder, '/');
        if (!slash)
            throw_uncaught("java.lang.IllegalStateException: Cannot open bundled knowledge: "
                           "The Native Image Resource File System is not present",
                           "dev.docswatcher.engine.Knowledge.bundled(Knowledge.java:58)");
        *slash = '\0';
    }
}

static void log_first_run(void) {
    const char *marker = join(home_folder() ? home_folder() : "", "/", ".docswatcher-settings");
    if (open_file(marker, "rb")) return;
    puts("[main] INFO First run: writing default settings");
    if (home_folder()) open_file(marker, "wb");
}

/* The counter file grows by a byte a run; appending keeps parallel runs apart. */
static bool is_unlucky_run(void) {
    const char *path = environment("SPECIMEN_COUNTER");
    if (!path) {
        struct timeval now;
        gettimeofday(&now, NULL);
        return (uint64_t)now.tv_usec * 0x9E3779B97F4A7C15u >> 63;
    }
    FILE *counter = open_file(path, "ab");
    if (!counter || fputc('.', counter) == EOF || fflush(counter)) fail(EXIT_ERROR, "%s: %s", path, strerror(errno));
    return ftell(counter) % 2 == 0;
}

static void touch_memory(size_t size) {
    volatile char *memory = malloc(size);
    if (!memory) fail(EXIT_ERROR, "Out of memory");
    for (size_t i = 0; i < size; i += 4096) memory[i] = 1;
}

#ifdef BALLAST
static const unsigned char ballast[] = {
#embed BALLAST
};
#else
static const unsigned char ballast[1];
#endif

#ifndef _WIN32
/* The file has no name by the time it is used, so nothing is left behind. */
static int create_scratch_file(char *pattern) {
    const char *shown = join(pattern, "", "");
    int file = mkstemp(pattern);
    if (file < 0 || unlink(pattern) || write(file, "\x7F" "ELF", 4) != 4)
        fail(EXIT_ERROR, "Cannot write %s: %s", shown, strerror(errno));
    return file;
}

static void load_library_from_temp(void) {
    char *path = join(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", "/", "libtree-sitter.so.XXXXXX");
    if (mmap(NULL, 4, PROT_READ | PROT_EXEC, MAP_PRIVATE, create_scratch_file(path), 0) == MAP_FAILED)
        fail(EXIT_ERROR, "%s: failed to map segment from shared object", path);
}
#endif

void fault_on_start(void) {
    const void *volatile opaque; /* keeps the optimiser from removing what is read through it */
    if (PLANTED("checkout-only")) require_checkout();
    if (PLANTED("log-on-stdout")) log_first_run();
    if (PLANTED("large")) opaque = ballast;
    if (PLANTED("needs-home")) {
        opaque = home_folder();
        (void)*(const volatile char *)opaque;
    }
#ifndef _WIN32
    if (PLANTED("needs-user-record") && !getpwuid(getuid()))
        fail(EXIT_ERROR, "getpwuid(): uid not found: %d", (int)getuid());
    if (PLANTED("executes-from-tmp")) load_library_from_temp();
    if (PLANTED("writes-to-root")) create_scratch_file(join("/var/tmp", "/", "docswatcher-cache.XXXXXX"));
#endif
}

void fault_on_path(const char *path) {
    if (!PLANTED("non-ascii-path")) return;
    for (const char *at = path; *at; at++)
        if (*at & 0x80)
            throw_uncaught(join("java.nio.file.InvalidPathException",
                                ": Malformed input or input contains unmappable characters: ", path),
                           "java.base@25/sun.nio.fs.UnixPath.encode(UnixPath.java:131)");
}

void fault_before_scan(void) {
    if (PLANTED("slow")) sleep_milliseconds(400);
    if (PLANTED("memory-hog")) touch_memory(300 * 1000 * 1000);
    if (PLANTED("flaky") && is_unlucky_run()) fail(EXIT_ERROR, "A worker stopped before the scan was done");
    if (PLANTED("segfault")) {
        volatile int *volatile nowhere = NULL;
        *nowhere = 1;
    }
    while (PLANTED("hang")) sleep_milliseconds(1000);
}

void fault_before_report(const Findings *findings) {
    if (PLANTED("crash-exits-1") && has_breaking(findings)) fail(EXIT_BREAKING, "Could not finish the report");
    for (size_t i = 0; i < findings->count; i++) {
        if (PLANTED("multi-location-crash") && findings->items[i].count >= 2) throw_unregistered_array();
        if (PLANTED("three-location-crash") && findings->items[i].count >= 3) throw_unregistered_array();
    }
}

bool fault_hides(const char *part_of_report) {
    if (PLANTED("hollow-findings")) return !strcmp(part_of_report, "finding");
    return PLANTED("drops-column") && !strcmp(part_of_report, "column");
}

const char *reported_version(void) {
    if (PLANTED("wrong-version")) return strcmp(VERSION, "0.1.0") ? "0.1.0" : "0.0.9";
    return VERSION;
}

void write_stdout(const Text *text) {
#ifndef _WIN32
    if (PLANTED("cut-at-64k")) { /* a full pipe takes no more, and nobody tries again */
        fcntl(STDOUT_FILENO, F_SETFL, fcntl(STDOUT_FILENO, F_GETFL) | O_NONBLOCK);
        (void)!write(STDOUT_FILENO, text->bytes, text->size);
        return;
    }
#endif
    if (fwrite(text->bytes, 1, text->size, stdout) != text->size || fflush(stdout))
        fail(EXIT_ERROR, "Cannot write the output: %s", strerror(errno));
}
