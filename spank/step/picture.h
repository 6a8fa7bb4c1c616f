/* The words for a table of ranks that hang_judge() has sorted. */
#ifndef DDP_PICTURE_H
#define DDP_PICTURE_H

#include "spank/step/hang.h"

#include <stdio.h>

/* The suspects with a stack, then the rest by line. At most 22 lines, whatever the step's size. */
void picture_print(FILE *out, const struct rank_row *rows, size_t count, struct finding finding);

/* Appends "rank 2 on n2" or "ranks 0-1,3 on n1, n2", shortened if need be. */
void picture_name_ranks(char *text, size_t size, const struct rank_row *rows, size_t count);

/* Appends "exited with status 1" or the like. */
void picture_describe_exit(char *text, size_t size, const struct sample *sample);

/* One word, for JSON. */
const char *picture_activity_name(const struct sample *sample);

#endif
