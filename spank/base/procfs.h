/* What /proc tells of a process without touching it. */
#ifndef DDP_PROCFS_H
#define DDP_PROCFS_H

#include "spank/base/text.h"

#include <sys/types.h>

struct process_state {
    char name[16];
    char state; /* as ps shows it */
    pid_t parent;
    uint64_t cpu;    /* milliseconds */
    uint32_t status; /* of a zombie, as from wait() */
};

/* Grows by itself, and starts as zeros. The owner frees `at`. */
struct pids {
    pid_t *at;
    size_t count, size;
};

/* Reads the start of a file under /proc, as text. Returns its length, or 0. */
size_t process_read(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3);

int process_open_file(pid_t process, const char *name);

/* Reads all of one, with a terminator after it, for the caller to free. NULL on failure. */
char *process_read_all(pid_t process, const char *name, size_t *length);

/* The number after `label` in such a text, or 0. */
uint64_t process_number(const char *text, const char *label, int base);

/* Of one thread or, with 0, of the whole process. */
bool process_state(pid_t process, pid_t thread, struct process_state *state);

/* The last number on a line of a thread's status, such as "NSpid". 0 if there is none. */
uint64_t process_status(pid_t thread, const char *key, int base);

/* The file behind a descriptor; empty for sockets, pipes and the like. */
void process_file(pid_t process, uint64_t fd, char *path, size_t size);

/* The file that the thread's present system call works on, if it can be told. */
void process_blocking_file(pid_t process, pid_t thread, char *path, size_t size);

bool process_descends_from(pid_t process, pid_t ancestor);

/* The nearest ancestor of that name, or 0. */
pid_t process_find_ancestor(const char *name);

/* How many processes the kernel has killed for memory on this node. */
uint64_t process_count_memory_kills(void);

void pids_add(struct pids *pids, pid_t pid);
void pids_remove(struct pids *pids, pid_t pid);
bool pids_contain(const struct pids *pids, pid_t pid);

/* Appends its threads, the main one first. */
void pids_add_threads(struct pids *pids, pid_t process);

/* Appends the children of the main thread, or of all. */
void pids_add_children(struct pids *pids, pid_t parent, bool of_all_threads);

/* Appends the descendants of those that are listed. */
void pids_add_descendants(struct pids *pids);

#endif
