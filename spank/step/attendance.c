#include "spank/step/attendance.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* A greeting that is repeated counts twice, which can only put off a blame. */
void attendance_note(struct attendance *attendance, const struct report *greeting)
{
    attendance->tasks += greeting->tasks;
    char *name = strdup(greeting->node);
    char *const *kept = name ? tsearch(name, &attendance->names, compare) : NULL;
    if (!kept || *kept != name)
        free(name);
}

bool attendance_has(const struct attendance *attendance, const char *node)
{
    return tfind(node, &attendance->names, compare) != NULL;
}

void attendance_clear(struct attendance *attendance)
{
    tdestroy(attendance->names, free);
    *attendance = (struct attendance){0};
}
