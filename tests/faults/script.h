/* What the programs with faults share: NAME=VALUE arguments, and lines "rank R EVENT TIME DETAIL".
 */
#ifndef TESTS_FAULTS_SCRIPT_H
#define TESTS_FAULTS_SCRIPT_H

#include <stdbool.h>

extern int rank;

void script_begin(int argc, char **argv);
const char *text(const char *name, const char *otherwise);
long number(const char *name, const char *otherwise);
bool is(const char *name, const char *value);
void say(const char *event, const char *detail);

/* Ends the rank with the event "broken", unless the library has kept it. */
void promise(bool kept, const char *what);

/* A timer's signal strikes wherever the rank then is. */
void strike(int signal, double delay);

#endif
