/* Structs as lines of tab-separated fields. Every message and the meeting file use this form. */
#ifndef DDP_RECORD_H
#define DDP_RECORD_H

#include "spank/base/text.h"

/* A list of fields ends with one of size 0. */
struct field {
    enum { FIELD_TEXT, FIELD_NUMBER, FIELD_FLAG } type;
    uint32_t offset, size;
    uint32_t highest;
};

#define FIELD_AT(record, member) offsetof(struct record, member), sizeof((struct record *)0)->member
#define TEXT(record, member) FIELD_TEXT, FIELD_AT(record, member), 0
#define NUMBER(record, member, highest) FIELD_NUMBER, FIELD_AT(record, member), highest
#define FLAG(record, member) FIELD_FLAG, FIELD_AT(record, member), 1

/* Appends the fields to `line`, each followed by a tab. Control characters become '?'. */
void record_write(const struct field *fields, const void *record, char *line, size_t size);

/* Reads the fields at `*cursor` and moves past them. False if one is missing or out of bounds. */
bool record_read(const struct field *fields, void *record, const char **cursor);

#endif
