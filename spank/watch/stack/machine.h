/* All that depends on the processor. On others than x86-64 and aarch64, every call fails. */
#ifndef DDP_MACHINE_H
#define DDP_MACHINE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Registers are numbered as in DWARF. */
#if defined __x86_64__
enum {
    MACHINE_KNOWN = 1,
    REGISTERS = 16,
    FIRST_ARGUMENT = 5,
    FRAME_POINTER = 6,
    STACK_POINTER = 7
};
enum { BREAKPOINT_LENGTH = 8, ADDRESS_BITS = 64, RETURNS_BY_STACK = 1 };
#elif defined __aarch64__
enum {
    MACHINE_KNOWN = 1,
    REGISTERS = 32,
    FIRST_ARGUMENT = 0,
    FRAME_POINTER = 29,
    STACK_POINTER = 31
};
enum { BREAKPOINT_LENGTH = 4, ADDRESS_BITS = 48, RETURNS_BY_STACK = 0 };
#else
enum { MACHINE_KNOWN = 0, REGISTERS = 2, FIRST_ARGUMENT = 0, FRAME_POINTER = 0, STACK_POINTER = 1 };
enum { BREAKPOINT_LENGTH = 4, ADDRESS_BITS = 64, RETURNS_BY_STACK = 1 };
#endif

struct registers {
    uint64_t pc, values[REGISTERS];
    bool complete; /* else those that are 0 are unknown */
};

/* These three take a thread in a ptrace stop. */
bool machine_get_registers(pid_t thread, struct registers *registers);

/* An address of 0 removes it. */
bool machine_set_breakpoint(pid_t thread, uint64_t address);

/* A stop ends a few system calls, such as epoll_wait, with EINTR. This has them start again, unless
 * a signal's handler runs. aarch64 has lost the first argument by then, so there it does nothing.
 */
void machine_resume_call(pid_t thread);

/* The function that the instruction before `return_address` called, past the linker's stub.
 * 0 if that depends on a register. */
uint64_t machine_callee(int memory, uint64_t return_address);

/* Whether the instruction before this address could be a call. */
bool machine_follows_call(int memory, uint64_t address);

#endif
