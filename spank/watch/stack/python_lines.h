/* CPython's three formats for the line of an instruction. */
#ifndef DDP_PYTHON_LINES_H
#define DDP_PYTHON_LINES_H

#include <stddef.h>
#include <stdint.h>

/* How many lines below the code's first line the instruction at byte `offset` is. */
int64_t python_line_at(unsigned minor, const uint8_t *table, size_t size, int64_t offset);

#endif
