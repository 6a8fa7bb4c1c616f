/* The input is a process's memory. Whatever it holds, reading ends, and the words are printable. */
#include "spank/watch/stack/describe.h"
#include "spank/watch/stack/machine.h"
#include "spank/watch/stack/names.h"
#include "spank/watch/stack/python.h"
#include "tests/fuzz/as_file.h"

#include <fcntl.h>
#include <locale.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_text(const char *text, size_t size)
{
    wchar_t wide[FRAME_TEXT_SIZE];
    size_t length = memchr(text, '\0', size) ? mbstowcs(wide, text, FRAME_TEXT_SIZE) : SIZE_MAX;
    if (length == SIZE_MAX)
        abort();
    for (size_t i = 0; i < length; i++)
        if (wide[i] < ' ' || (wide[i] >= 0x7f && wide[i] < 0xa0))
            abort();
}

static void check_sighting(const struct sighting *sighting)
{
    check_text(sighting->place, sizeof sighting->place);
    check_text(sighting->call, sizeof sighting->call);
    bool has_place = false;
    for (size_t i = 0; i < SIGHTING_FRAMES; i++) {
        check_text(sighting->frames[i], FRAME_TEXT_SIZE);
        has_place |= strncmp(sighting->frames[i], sighting->place, strlen(sighting->place)) == 0;
    }
    if (!has_place)
        abort();
}

/* Random words point nowhere. Widened, each byte becomes a word that points into the input. */
static int open_memory(const uint8_t *data, size_t size, bool widen)
{
    static uint64_t words[512];
    if (!widen)
        return open(as_file(data, size), O_RDONLY);
    for (size_t i = 0; i < 512; i++)
        words[i] = i < size ? data[i] * 4UL : 0;
    memcpy(words, "xdebugpy", 8);
    return open(as_file((const uint8_t *)words, sizeof words), O_RDONLY);
}

/* The same bytes, as the symbols and paths of a few native frames. */
static void add_native_frames(struct stack *stack, const uint8_t *data, size_t size, int memory)
{
    char text[1024] = "", *rest = text;
    memcpy(text, data, size < sizeof text ? size : sizeof text - 1);
    for (char *symbol; stack->count < 8 && (symbol = strsep(&rest, "\n")) && rest;) {
        struct frame *frame = &stack->frames[stack->count++];
        *frame = (struct frame){.native = true, .address = (uint64_t)(rest - text)};
        frame->interrupted = machine_follows_call(memory, frame->address);
        frame->return_address = machine_callee(memory, frame->address);
        name_of_symbol(frame->function, sizeof frame->function, symbol);
        snprintf(frame->file, sizeof frame->file, "%s", strsep(&rest, "\n"));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct stack stack = {.program = "/home/user/program"};
    static bool ready;
    if (!ready && !setlocale(LC_CTYPE, "C.UTF-8"))
        abort();
    ready = true;
    if (size < 2)
        return 0;
    uint8_t version = data[0], choices = data[1];
    struct python python = {.memory = open_memory(data + 2, size - 2, choices & 1)};
    stack.count = 0;
    if (choices & 2)
        add_native_frames(&stack, data + 2, size - 2, python.memory);
    if (python_layout_find(&python.layout, version % 16, python.memory, python.runtime))
        python_read_stack(&python, 8, choices & 4, &stack);
    close(python.memory);

    struct site site = classify(&stack);
    struct sighting sighting;
    describe(&stack, &site, &sighting);
    check_sighting(&sighting);
    if (stack.count) {
        describe_trim_worker(&stack);
        describe_worker(&stack, &sighting);
        check_sighting(&sighting);
    }
    return 0;
}
