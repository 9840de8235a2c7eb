/* What differs between operating systems. Paths and arguments are UTF-8 on all of them. */
#pragma once
#include <stdbool.h>
#include <stdio.h>

typedef enum { ENTRY_OTHER, ENTRY_FILE, ENTRY_FOLDER } EntryKind; /* a link is "other" */
typedef void Visitor(const char *name, EntryKind kind, void *context);

int run(int count, char **arguments); /* the program, which the system's entry point calls */

bool is_folder(const char *path);
void list_folder(const char *path, Visitor *visit, void *context); /* "." and ".." included */
char *absolute_path(const char *path); /* with forward slashes */
FILE *open_file(const char *path, const char *mode);
const char *environment(const char *name);
const char *home_folder(void); /* NULL if there is none */
void sleep_milliseconds(int milliseconds);
