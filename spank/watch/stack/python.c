#include "spank/watch/stack/python.h"

#include "spank/watch/stack/memory.h"
#include "spank/watch/stack/python_lines.h"

#include <string.h>

enum { MOST_INTERPRETERS = 16, MOST_THREADS = 4096, LONGEST_LINE_TABLE = 1 << 20 };

/* Before 3.11 a thread's state has only its pthread_t. This is where glibc keeps the id in that. */
#ifdef __aarch64__
enum { ID_IN_PTHREAD = 208 };
#else
enum { ID_IN_PTHREAD = 720 };
#endif

static size_t put_utf8(char *out, uint32_t character)
{
    if (character < 0x80) {
        *out = (char)character;
        return 1;
    }
    size_t length = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 63));
    *out = (char)(0xf00 >> length | character);
    return length;
}

/* Of a str that is too long it keeps the end, which is what tells a path. */
static bool read_text(const struct python *python, uint64_t object, char *buffer, size_t size)
{
    const struct python_layout *at = &python->layout;
    uint32_t state = (uint32_t)memory_int(python->memory, object + at->text_state);
    state >>= at->free_threaded && at->minor >= 14 ? 8 : 2;
    size_t width = state & 7;
    bool compact = state & 8, ascii = state & 16;
    if (!compact || (width != 1 && width != 2 && width != 4))
        return false;

    uint64_t length = memory_word(python->memory, object + at->text_length);
    uint64_t data = object + at->ascii_data + (ascii ? 0 : at->minor < 12 ? 24 : 16);
    size_t count = length < size ? length : size - 1;
    uint8_t units[PATH_SIZE * 4];
    if (!memory_read(python->memory, data + (length - count) * width, units, count * width))
        return false;

    char text[PATH_SIZE * 4];
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t character = 0;
        memcpy(&character, units + i * width, width);
        used += put_utf8(text + used, character);
    }
    size_t kept = used < size ? used : size - 1;
    memcpy(buffer, text + used - kept, kept);
    buffer[kept] = '\0';
    return true;
}

static int64_t instruction_offset(const struct python *python, uint64_t frame, uint64_t code)
{
    const struct python_layout *at = &python->layout;
    if (at->minor < 11)
        return memory_int(python->memory, frame + at->instruction) * (at->minor == 9 ? 1L : 2L);
    uint64_t start = code + at->bytecode;
    if (at->free_threaded && at->bytecode_copies) { /* each thread runs its own copy */
        uint64_t copies = memory_word(python->memory, code + at->bytecode_copies);
        uint64_t index = (uint32_t)memory_int(python->memory, frame + at->copy_index);
        start = memory_word(python->memory, copies + 8 + 8 * index);
    }
    return (int32_t)(memory_word(python->memory, frame + at->instruction) - start);
}

static uint32_t read_line(const struct python *python, uint64_t frame, uint64_t code)
{
    static uint8_t table[LONGEST_LINE_TABLE];
    const struct python_layout *at = &python->layout;
    uint64_t lines = memory_word(python->memory, code + at->lines);
    uint64_t size = memory_word(python->memory, lines + at->bytes_size);
    if (size > sizeof table || !memory_read(python->memory, lines + at->bytes_data, table, size))
        return 0;
    int64_t line = memory_int(python->memory, code + at->first_line) +
                   python_line_at(at->minor, table, size, instruction_offset(python, frame, code));
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

static bool read_frame(const struct python *python, uint64_t address, struct frame *frame)
{
    enum { FIRST_HIDDEN_OWNER = 3, TAG_BITS = 3 };
    const struct python_layout *at = &python->layout;
    if (at->owner && (memory_int(python->memory, address + at->owner) & 255) >= FIRST_HIDDEN_OWNER)
        return false;
    uint64_t code = memory_word(python->memory, address + at->code) & ~(uint64_t)TAG_BITS;
    uint64_t name = memory_word(python->memory, code + at->name);
    uint64_t file = memory_word(python->memory, code + at->file);
    if (name == file) /* a shim of the interpreter's, such as the one around __init__ */
        return false;
    *frame = (struct frame){0};
    if (!read_text(python, name, frame->function, sizeof frame->function) ||
        !read_text(python, file, frame->file, sizeof frame->file))
        return false;
    frame->line = read_line(python, address, code);
    return true;
}

static uint64_t innermost_frame(const struct python *python, uint64_t thread)
{
    const struct python_layout *at = &python->layout;
    uint64_t frame = memory_word(python->memory, thread + at->frame);
    bool indirect = at->minor == 11 || at->minor == 12;
    return indirect && frame ? memory_word(python->memory, frame + at->cframe_frame) : frame;
}

static uint64_t find_innermost_frame(const struct python *python, pid_t own_id, bool is_main)
{
    const struct python_layout *at = &python->layout;
    uint64_t interpreter = memory_word(python->memory, python->runtime + at->interpreters);
    uint64_t oldest = 0;
    int threads = 0;
    for (int i = 0; interpreter && i < MOST_INTERPRETERS; i++) {
        uint64_t thread = memory_word(python->memory, interpreter + at->threads);
        for (; thread && threads < MOST_THREADS; threads++) {
            uint64_t id = memory_word(python->memory, thread + at->thread_id);
            if (at->minor < 11)
                id = (uint64_t)memory_int(python->memory, id + ID_IN_PTHREAD);
            uint64_t frame = id == (uint64_t)own_id ? innermost_frame(python, thread) : 0;
            if (frame)
                return frame;
            oldest = thread;
            thread = memory_word(python->memory, thread + at->next_thread);
        }
        interpreter = memory_word(python->memory, interpreter + at->next_interpreter);
    }
    /* After a fork, some versions keep the parent's id. */
    return is_main && oldest ? innermost_frame(python, oldest) : 0;
}

void python_read_stack(const struct python *python, pid_t own_id, bool is_main, struct stack *stack)
{
    uint64_t frame = find_innermost_frame(python, own_id, is_main);
    for (int i = 0; frame && i < 2 * STACK_FRAMES && stack->count < STACK_FRAMES; i++) {
        stack->count += read_frame(python, frame, &stack->frames[stack->count]);
        frame = memory_word(python->memory, frame + python->layout.caller);
    }
}
