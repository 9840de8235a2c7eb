/* Picks the files of a tree that are worth scanning. Ignore files are not read. */
#include <stdlib.h>
#include <string.h>

#include "faults.h"
#include "scan.h"
#include "system.h"

enum { MAX_FILE_SIZE = 1024 * 1024, BINARY_PROBE_SIZE = 8192 };

static const char *const SKIPPED_FOLDERS[] = {
    ".", "..", "node_modules", "target", "dist", "build", ".git", "vendor", ".venv", NULL,
};

typedef struct {
    Scan *scan;
    const char *path;
    size_t root_size;
} Folder;

/* The file as UTF-8; no bytes if it is unreadable, too large or binary. */
static Text read_source(const char *path) {
    static char bytes[MAX_FILE_SIZE + 1];
    Text source = {0};
    FILE *file = open_file(path, "rb");
    if (!file) return source;
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    if (size <= MAX_FILE_SIZE && !memchr(bytes, 0, size < BINARY_PROBE_SIZE ? size : BINARY_PROBE_SIZE))
        add_utf8(&source, (Span){bytes, bytes + size});
    return source;
}

static void visit_file(const Folder *folder, const char *path) {
    fault_on_path(path);
    Text source = read_source(path);
    size_t hits_before = folder->scan->count;
    if (source.bytes) scan_file(folder->scan, path + folder->root_size + 1, text_span(&source));
    if (folder->scan->count == hits_before) free(source.bytes);
}

static void visit(const char *name, EntryKind kind, void *context) {
    const Folder *folder = context;
    const char *path = join(folder->path, "/", name);
    if (kind == ENTRY_FILE) visit_file(folder, path);
    if (kind == ENTRY_FOLDER && !listed(span_of(name), SKIPPED_FOLDERS)) {
        fault_on_path(path);
        list_folder(path, visit, &(Folder){folder->scan, path, folder->root_size});
    }
}

void scan_tree(Scan *scan, const char *root) {
    fault_on_path(root);
    list_folder(root, visit, &(Folder){scan, root, strlen(root)});
}

const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
