/* Where each CPython keeps what a stack is made of, on 64-bit Linux. */
#ifndef DDP_PYTHON_LAYOUT_H
#define DDP_PYTHON_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

enum { OLDEST_PYTHON = 9, NEWEST_PYTHON = 14 };

/* Offsets in bytes, by the structure that they are in. */
#define PYTHON_OFFSETS(X)                                                                        \
    /* runtime */ X(interpreters)                                                                \
    /* interpreter */ X(next_interpreter) X(threads) /* thread */ X(next_thread) X(thread_id)    \
        X(frame) /* _PyCFrame, in 3.11 and 3.12 */ X(cframe_frame) /* frame */ X(caller) X(code) \
            X(instruction) X(owner) X(copy_index) /* code */ X(file) X(name) X(first_line)       \
                X(lines) X(bytecode) X(bytecode_copies) /* bytes */ X(bytes_size)                \
                    X(bytes_data) /* str */ X(text_state) X(text_length) X(ascii_data)

struct python_layout {
#define AS_FIELD(name) uint32_t name;
    PYTHON_OFFSETS(AS_FIELD)
#undef AS_FIELD
    unsigned minor;
    bool free_threaded;
};

/* `runtime` is the address of _PyRuntime. False for a version that is not known. */
bool python_layout_find(struct python_layout *layout, unsigned minor, int memory, uint64_t runtime);

#endif
