/* Holds python_layout.c against the headers of the CPython that it is compiled with and linked to,
 * and prints what differs. With arguments it is that Python, on a shared libpython. */
#define Py_BUILD_CORE
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "spank/watch/stack/python_layout.h"

#include <fcntl.h>
#include <stddef.h>

#define AT offsetof

static struct python_layout from_headers(void)
{
    return (struct python_layout)
    {
        .interpreters = AT(_PyRuntimeState, interpreters.head),
        .next_interpreter = AT(PyInterpreterState, next), .next_thread = AT(PyThreadState, next),
        .file = AT(PyCodeObject, co_filename), .name = AT(PyCodeObject, co_name),
        .first_line = AT(PyCodeObject, co_firstlineno), .bytes_size = AT(PyVarObject, ob_size),
        .bytes_data = AT(PyBytesObject, ob_sval), .text_state = AT(PyASCIIObject, state),
        .text_length = AT(PyASCIIObject, length), .ascii_data = sizeof(PyASCIIObject),
#if PY_MINOR_VERSION == 9
        .lines = AT(PyCodeObject, co_lnotab),
#else
        .lines = AT(PyCodeObject, co_linetable),
#endif
#if PY_MINOR_VERSION < 11
        .threads = AT(PyInterpreterState, tstate_head), .thread_id = AT(PyThreadState, thread_id),
        .frame = AT(PyThreadState, frame), .caller = AT(PyFrameObject, f_back),
        .code = AT(PyFrameObject, f_code), .instruction = AT(PyFrameObject, f_lasti),
#else
        .threads = AT(PyInterpreterState, threads.head),
        .thread_id = AT(PyThreadState, native_thread_id),
        .caller = AT(_PyInterpreterFrame, previous), .owner = AT(_PyInterpreterFrame, owner),
        .bytecode = AT(PyCodeObject, co_code_adaptive),
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
        .frame = AT(PyThreadState, cframe), .cframe_frame = AT(_PyCFrame, current_frame),
        .code = AT(_PyInterpreterFrame, f_code), .instruction = AT(_PyInterpreterFrame, prev_instr),
#elif PY_MINOR_VERSION >= 13
        .frame = AT(PyThreadState, current_frame), .code = AT(_PyInterpreterFrame, f_executable),
        .instruction = AT(_PyInterpreterFrame, instr_ptr),
#endif
#if PY_MINOR_VERSION >= 14 && defined Py_GIL_DISABLED
        .copy_index = AT(_PyInterpreterFrame, tlbc_index),
        .bytecode_copies = AT(PyCodeObject, co_tlbc),
#endif
    };
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return Py_BytesMain(argc, argv);
    struct python_layout ours, theirs = from_headers();
    int memory = open("/proc/self/mem", O_RDONLY), differences = 0;
    if (!python_layout_find(&ours, PY_MINOR_VERSION, memory, (uintptr_t)&_PyRuntime))
        return 2;
#define COMPARE(name)             \
    if (ours.name != theirs.name) \
        differences += printf(#name " is %u, not %u\n", theirs.name, ours.name);
    PYTHON_OFFSETS(COMPARE)
    return differences > 0;
}
