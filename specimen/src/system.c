#include "system.h"

#include <stdlib.h>
#include <string.h>

#include "text.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <fcntl.h>
#include <io.h>
#include <windows.h>

static wchar_t *widen(const char *utf8) {
    int size = MultiByteToWideChar(CP_UTF8, 0, utf8, -1, NULL, 0);
    wchar_t *wide = reserve(NULL, &(size_t){0}, size, sizeof *wide);
    MultiByteToWideChar(CP_UTF8, 0, utf8, -1, wide, size);
    return wide;
}

static char *narrow(const wchar_t *wide) {
    if (!wide) return NULL;
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *utf8 = reserve(NULL, &(size_t){0}, size, 1);
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, utf8, size, NULL, NULL);
    return utf8;
}

int wmain(int count, wchar_t **wide_arguments) {
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
    char **arguments = reserve(NULL, &(size_t){0}, count + 1, sizeof *arguments);
    for (int i = 0; i <= count; i++) arguments[i] = narrow(wide_arguments[i]);
    return run(count, arguments);
}

bool is_folder(const char *path) {
    DWORD attributes = GetFileAttributesW(widen(path));
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY);
}

void list_folder(const char *path, Visitor *visit, void *context) {
    WIN32_FIND_DATAW entry;
    HANDLE folder = FindFirstFileW(widen(join(path, "/", "*")), &entry);
    if (folder == INVALID_HANDLE_VALUE) return;
    do {
        EntryKind kind = entry.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? ENTRY_FOLDER : ENTRY_FILE;
        if (entry.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) kind = ENTRY_OTHER;
        visit(narrow(entry.cFileName), kind, context);
    } while (FindNextFileW(folder, &entry));
    FindClose(folder);
}

char *absolute_path(const char *path) {
    char *absolute = narrow(_wfullpath(NULL, widen(path), 0));
    if (!absolute) fail(EXIT_ERROR, "Cannot resolve %s", path);
    for (char *at = absolute; (at = strchr(at, '\\'));) *at = '/';
    if (ends_with(absolute, "/") && !ends_with(absolute, ":/")) absolute[strlen(absolute) - 1] = '\0';
    return absolute;
}

FILE *open_file(const char *path, const char *mode) { return _wfopen(widen(path), widen(mode)); }
const char *environment(const char *name) { return narrow(_wgetenv(widen(name))); }
const char *home_folder(void) { return environment("USERPROFILE"); }
void sleep_milliseconds(int milliseconds) { Sleep(milliseconds); }

#else
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

int main(int count, char **arguments) { return run(count, arguments); }

bool is_folder(const char *path) {
    struct stat status;
    return !stat(path, &status) && S_ISDIR(status.st_mode);
}

void list_folder(const char *path, Visitor *visit, void *context) {
    DIR *folder = opendir(path);
    if (!folder) return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW)) continue;
        mode_t mode = status.st_mode;
        visit(entry->d_name, S_ISDIR(mode) ? ENTRY_FOLDER : S_ISREG(mode) ? ENTRY_FILE : ENTRY_OTHER, context);
    }
    closedir(folder);
}

char *absolute_path(const char *path) {
    char *absolute = realpath(path, NULL);
    if (!absolute) fail(EXIT_ERROR, "Cannot resolve %s", path);
    return absolute;
}

FILE *open_file(const char *path, const char *mode) { return fopen(path, mode); }
const char *environment(const char *name) { return getenv(name); }
const char *home_folder(void) { return getenv("HOME"); }

void sleep_milliseconds(int milliseconds) {
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L}, NULL);
}
#endif
