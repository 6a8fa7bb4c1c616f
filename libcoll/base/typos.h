/* COLL_* variables that libcoll does not know. */
#ifndef COLL_BASE_TYPOS_H
#define COLL_BASE_TYPOS_H

/* Prints a notice for each, once in a process's life. */
void typos_report(void);

#endif
