#include "spank/watch/stack/machine.h"

#include "spank/base/text.h"
#include "spank/watch/stack/memory.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#if defined __x86_64__ || defined __aarch64__
static bool read_registers(pid_t thread, struct user_regs_struct *all)
{
    struct iovec vector = {all, sizeof *all};
    /* A 32-bit program has fewer. */
    return ptrace(PTRACE_GETREGSET, thread, (long)NT_PRSTATUS, &vector) == 0 &&
           vector.iov_len == sizeof *all;
}
#endif

#if defined __x86_64__

bool machine_get_registers(pid_t thread, struct registers *registers)
{
    struct user_regs_struct r;
    if (!read_registers(thread, &r))
        return false;
    *registers = (struct registers){r.rip,
                                    {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                                     r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15},
                                    .complete = true};
    return true;
}

bool machine_set_breakpoint(pid_t thread, uint64_t address)
{
    size_t first = offsetof(struct user, u_debugreg[0]);
    size_t control = offsetof(struct user, u_debugreg[7]);
    return (!address || ptrace(PTRACE_POKEUSER, thread, first, address) == 0) &&
           ptrace(PTRACE_POKEUSER, thread, control, address ? 1L : 0L) == 0;
}

void machine_resume_call(pid_t thread)
{
    enum { ERESTARTNOHAND = 514, EPOLL_PWAIT2 = 441, IO_URING_ENTER = 426 };
    /* As in signal(7). Each has done nothing when it fails so. */
    static const unsigned calls[] = {
        SYS_epoll_wait, SYS_epoll_pwait,  EPOLL_PWAIT2,   SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, IO_URING_ENTER, SYS_accept,          SYS_accept4,
        SYS_connect,    SYS_read,         SYS_readv,      SYS_recvfrom,        SYS_recvmsg,
        SYS_recvmmsg,   SYS_write,        SYS_writev,     SYS_sendto,          SYS_sendmsg,
        SYS_sendmmsg};
    struct user_regs_struct r;
    if (!read_registers(thread, &r) || (long)r.rax != -EINTR)
        return;
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (r.orig_rax == calls[i])
            ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, regs.rax), -(long)ERESTARTNOHAND);
}

static uint64_t relative_to(uint64_t end, const uint8_t *operand)
{
    int32_t distance;
    memcpy(&distance, operand, sizeof distance);
    return end + (uint64_t)(int64_t)distance;
}

static uint64_t past_stub(int memory, uint64_t address)
{
    uint8_t code[11];
    if (!memory_read(memory, address, code, sizeof code))
        return 0;
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
    at += code[at] == 0xf2;                                       /* bnd */
    if (code[at] != 0xff || code[at + 1] != 0x25)                 /* jmp *slot(%rip) */
        return address;
    return memory_word(memory, relative_to(address + at + 6, code + at + 2));
}

uint64_t machine_callee(int memory, uint64_t return_address)
{
    uint8_t code[6];
    if (!memory_read(memory, return_address - sizeof code, code, sizeof code))
        return 0;
    uint64_t target = relative_to(return_address, code + 2);
    if (code[0] == 0xff && code[1] == 0x15) /* call *slot(%rip) */
        return memory_word(memory, target);
    return code[1] == 0xe8 ? past_stub(memory, target) : 0;
}

bool machine_follows_call(int memory, uint64_t address)
{
    uint8_t code[7];
    if (!memory_read(memory, address - sizeof code, code, sizeof code))
        return false;
    for (size_t i = 0; i + 1 < sizeof code; i++)
        if (code[i] == 0xff && (code[i + 1] & 0x38) == 0x10) /* call *operand */
            return true;
    return code[2] == 0xe8;
}

#else

#ifdef __aarch64__
bool machine_get_registers(pid_t thread, struct registers *registers)
{
    struct user_regs_struct all;
    if (!read_registers(thread, &all))
        return false;
    *registers =
        (struct registers){.pc = all.pc, .values[STACK_POINTER] = all.sp, .complete = true};
    memcpy(registers->values, all.regs, sizeof all.regs);
    return true;
}

bool machine_set_breakpoint(pid_t thread, uint64_t address)
{
    enum { FOUR_BYTES = 0xf << 5, USER_MODE = 2 << 1 };
    struct {
        uint32_t info, padding;
        uint64_t address;
        uint32_t control, more_padding;
    } first = {.address = address, .control = FOUR_BYTES | USER_MODE | (address != 0)};
    struct iovec vector = {&first, sizeof first};
    return ptrace(PTRACE_SETREGSET, thread, (long)NT_ARM_HW_BREAK, &vector) == 0;
}
#else
bool machine_get_registers(pid_t thread, struct registers *registers)
{
    (void)thread, (void)registers;
    return false;
}

bool machine_set_breakpoint(pid_t thread, uint64_t address)
{
    (void)thread, (void)address;
    return false;
}
#endif

void machine_resume_call(pid_t thread)
{
    (void)thread;
}

uint64_t machine_callee(int memory, uint64_t return_address)
{
    (void)memory, (void)return_address;
    return 0;
}

bool machine_follows_call(int memory, uint64_t address)
{
    (void)memory, (void)address;
    return false;
}

#endif
