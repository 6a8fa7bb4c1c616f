/* Foreign names, made fit to match and to print. */
#ifndef DDP_NAMES_H
#define DDP_NAMES_H

#include <stdbool.h>
#include <stddef.h>

/* A symbol as people say it: "c10d::Work::wait", without parameters, template arguments, versions
 * or the compiler's suffixes. A full demangler would cost every watcher libstdc++. */
void name_of_symbol(char *buffer, size_t size, const char *symbol);

/* Copies whole UTF-8 characters. Others, and control characters, become '?'. */
void name_clean(char *buffer, size_t size, const char *text);

/* Whether the text matches one of these shell patterns, which spaces divide. */
bool name_matches(const char *text, const char *patterns);

const char *name_of_file(const char *path);

#endif
