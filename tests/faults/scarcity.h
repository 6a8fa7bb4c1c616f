/* Makes libcoll run out of things. The program is linked with --wrap for the allocators. */
#ifndef TESTS_FAULTS_SCARCITY_H
#define TESTS_FAULTS_SCARCITY_H

#include <stdbool.h>

/* After `allowed` more allocations, on any thread, one fails. */
void scarcity_fail_allocation(long allowed);

void scarcity_limit_descriptors(long allowed);

/* Lifts the limit, which the leak checker needs, and returns whether an allocation has failed. */
bool scarcity_end(void);

#endif
