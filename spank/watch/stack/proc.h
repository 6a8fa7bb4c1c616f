/* Small files under /proc. */
#ifndef DDP_PROC_H
#define DDP_PROC_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

int proc_open(pid_t id, const char *name);

/* As much of /proc/ID/NAME as fits. An id may also be a thread's. */
bool proc_read(pid_t id, const char *name, char *buffer, size_t size);

/* The last number on a line of its status, such as "NSpid". 0 if there is none. */
uint64_t proc_status(pid_t id, const char *key, int base);

/* Lists the threads of a process, the main one first. */
size_t proc_threads(pid_t process, pid_t *threads, size_t capacity);

/* Lists children before grandchildren. */
size_t proc_descendants(pid_t process, pid_t *descendants, size_t capacity);

#endif
