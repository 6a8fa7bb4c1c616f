/* Another process's memory, through its /proc/PID/mem. It changes while we read, and may hold
 * anything. */
#ifndef DDP_MEMORY_H
#define DDP_MEMORY_H

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

static inline bool memory_read(int memory, uint64_t address, void *buffer, size_t size)
{
    return address <= INT64_MAX && pread(memory, buffer, size, (off_t)address) == (ssize_t)size;
}

/* 0 if it cannot be read. */
static inline uint64_t memory_word(int memory, uint64_t address)
{
    uint64_t word;
    return memory_read(memory, address, &word, sizeof word) ? word : 0;
}

static inline int32_t memory_int(int memory, uint64_t address)
{
    int32_t number;
    return memory_read(memory, address, &number, sizeof number) ? number : 0;
}

#endif
