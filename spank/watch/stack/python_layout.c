/* tests/stacks/offsets.c holds these numbers against each version's headers. */
#include "spank/watch/stack/python_layout.h"

#include "spank/watch/stack/memory.h"

#include <string.h>

#define OBJECTS .bytes_size = 16, .bytes_data = 32, .text_state = 32, .text_length = 16

/* From 3.13, _PyRuntime starts with a table of offsets, and these are places in that table. */
enum { FIRST_TO_PUBLISH = 13, FREE_THREADED_AT = 16 };

/* clang-format off */
static const struct python_layout layouts[NEWEST_PYTHON + 1] = {
    [9] = {.interpreters = 32, .threads = 8, .next_thread = 8, .thread_id = 176, .frame = 24,
           .caller = 24, .code = 32, .instruction = 104,
           .file = 104, .name = 112, .first_line = 40, .lines = 120, OBJECTS, .ascii_data = 48},
    [10] = {.interpreters = 32, .threads = 8, .next_thread = 8, .thread_id = 176, .frame = 24,
            .caller = 24, .code = 32, .instruction = 96,
            .file = 104, .name = 112, .first_line = 40, .lines = 120, OBJECTS, .ascii_data = 48},
    [11] = {.interpreters = 40, .threads = 16, .next_thread = 8, .thread_id = 160, .frame = 56,
            .cframe_frame = 8, .caller = 48, .code = 32, .instruction = 56, .owner = 69,
            .file = 112, .name = 120, .first_line = 72, .lines = 136, .bytecode = 184,
            OBJECTS, .ascii_data = 48},
    [12] = {.interpreters = 40, .threads = 72, .next_thread = 8, .thread_id = 144, .frame = 56,
            .caller = 8, .instruction = 56, .owner = 70,
            .file = 112, .name = 120, .first_line = 68, .lines = 136, .bytecode = 192,
            OBJECTS, .ascii_data = 40},
    [13] = {.interpreters = 40, .next_interpreter = 64, .threads = 72,
            .next_thread = 168, .thread_id = 200, .frame = 184,
            .caller = 232, .code = 240, .instruction = 248, .owner = 264,
            .file = 280, .name = 288, .first_line = 312, .lines = 304, .bytecode = 344,
            .bytes_size = 520, .bytes_data = 528,
            .text_state = 544, .text_length = 552, .ascii_data = 560},
    [14] = {.interpreters = 40, .next_interpreter = 64, .threads = 72,
            .next_thread = 192, .thread_id = 224, .frame = 208,
            .caller = 256, .code = 264, .instruction = 272, .owner = 288, .copy_index = 304,
            .file = 320, .name = 328, .first_line = 352, .lines = 344, .bytecode = 384,
            .bytecode_copies = 392, .bytes_size = 600, .bytes_data = 608,
            .text_state = 624, .text_length = 632, .ascii_data = 640},
};
/* clang-format on */

bool python_layout_find(struct python_layout *layout, unsigned minor, int memory, uint64_t runtime)
{
    if (minor < OLDEST_PYTHON || minor > NEWEST_PYTHON || sizeof(void *) != 8 ||
        __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
        return false;
    *layout = layouts[minor];
    layout->minor = minor;
    if (minor < FIRST_TO_PUBLISH)
        return true;

    uint64_t table[128];
    if (!memory_read(memory, runtime, table, sizeof table) || memcmp(table, "xdebugpy", 8) != 0)
        return false;
    layout->free_threaded = table[FREE_THREADED_AT / 8];
#define LOOK_UP(name) layout->name = layout->name ? (uint32_t)table[layout->name / 8] : 0;
    PYTHON_OFFSETS(LOOK_UP)
    return true;
}
