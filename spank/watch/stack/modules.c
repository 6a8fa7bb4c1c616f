#include "spank/watch/stack/modules.h"

#include "spank/base/procfs.h"
#include "spank/base/text.h"
#include "spank/watch/stack/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { LONGEST_MAPS = 64 << 20, MOST_MODULES = 8192, LARGEST_IMAGE = 128 << 20 };

/* A path may lead to another file by now, and inode numbers differ across an overlay. The first
 * bytes hold the segments' sizes and the build id. */
static int open_if_mapped(const struct module *module, const char *path)
{
    char on_disk[1024], mapped[sizeof on_disk];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || (memory_read(fd, 0, on_disk, sizeof on_disk) &&
                   memory_read(module->all->memory, module->start, mapped, sizeof mapped) &&
                   memcmp(on_disk, mapped, sizeof mapped) == 0))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}

static bool join_user_namespace(pid_t process)
{
    int fd = process_open_file(process, "ns/user");
    bool joined = fd >= 0 && setns(fd, CLONE_NEWUSER) == 0;
    if (fd >= 0)
        close(fd);
    return joined;
}

static int open_file(const struct module *module)
{
    char path[PATH_MAX + 32];
    pid_t process = module->all->process;
    if (module->is_program)
        snprintf(path, sizeof path, "/proc/%d/exe", process);
    else
        snprintf(path, sizeof path, "/proc/%d/root%s", process, module->path);
    int fd = open_if_mapped(module, path);
    /* An image that a container mounted with FUSE is closed to those outside. */
    if (fd < 0 && errno == EACCES && join_user_namespace(process))
        fd = open_if_mapped(module, path);
    /* After a plain chroot, the maps give paths from our root. */
    return fd >= 0 ? fd : open_if_mapped(module, module->path);
}

/* For the vdso, and for a library that was replaced while the job ran. The loaded segments have
 * the unwinding tables and the exported names. */
static Elf *copy_from_memory(const struct module *module)
{
    int memory = module->all->memory;
    Elf64_Ehdr header;
    Elf64_Phdr segments[32];
    if (!memory_read(memory, module->start, &header, sizeof header) ||
        header.e_phnum > COUNT_OF(segments) ||
        !memory_read(memory, module->start + header.e_phoff, segments,
                     header.e_phnum * sizeof *segments))
        return NULL;
    size_t size = module->end - module->start;
    if (size > LARGEST_IMAGE)
        return NULL;
    /* Kept until the reader ends. */
    char *image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED)
        return NULL;
    uint64_t bias = header.e_type == ET_EXEC ? 0 : module->start;
    for (const Elf64_Phdr *part = segments; part < segments + header.e_phnum; part++)
        if (part->p_type == PT_LOAD && part->p_offset < size &&
            part->p_filesz <= size - part->p_offset)
            memory_read(memory, bias + part->p_vaddr, image + part->p_offset, part->p_filesz);
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(image, &header, sizeof header);
    return elf_memory(image, size);
}

static int find_elf(Dwfl_Module *handle, void **module, const char *name, Dwarf_Addr start,
                    char **file_name, Elf **elf)
{
    (void)handle, (void)start, (void)file_name;
    int fd = *name == '/' ? open_file(*module) : -1;
    if (fd < 0)
        *elf = copy_from_memory(*module);
    return fd;
}

static int find_no_debuginfo(Dwfl_Module *handle, void **module, const char *name, Dwarf_Addr start,
                             const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)handle, (void)module, (void)name, (void)start;
    (void)file, (void)link, (void)checksum, (void)found;
    return -1;
}

static char *read_maps(pid_t process)
{
    int fd = process_open_file(process, "maps");
    if (fd < 0)
        return NULL;
    char *text = malloc(LONGEST_MAPS + 1); /* only what is read is touched */
    size_t used = 0;
    for (ssize_t got; text && (got = read(fd, text + used, LONGEST_MAPS - used)) > 0;)
        used += (size_t)got;
    close(fd);
    if (text)
        text[used] = '\0';
    return text;
}

static void drop_deleted_mark(char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path);
    if (length >= sizeof mark && strcmp(path + length - strlen(mark), mark) == 0)
        path[length - strlen(mark)] = '\0';
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static void add_mapping(struct modules *modules, char *line)
{
    char *path = strpbrk(line, "/[");
    if (!path || (*path == '[' && strcmp(path, "[vdso]") != 0))
        return;
    drop_deleted_mark(path);
    uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
    bool is_code = line[3] == 'x';
    uint64_t offset = strtoull(line + 5, NULL, 16);

    struct module *last = &modules->list[modules->count ? modules->count - 1 : 0];
    /* In a small file, later segments also begin in the first page. */
    if (!last->path || strcmp(last->path, path) != 0 ||
        (offset == 0 && start - last->end > (4 << 20))) {
        if (offset != 0)
            return;
        if (!last->path || last->code_end) /* else that was a file of data */
            last = &modules->list[modules->count++];
        *last = (struct module){.start = start, .path = path, .all = modules};
        last->is_program = strcmp(path, modules->program) == 0;
    }
    last->end = end;
    if (is_code && !last->code_end)
        last->code_start = start;
    if (is_code)
        last->code_end = end;
}

bool modules_open(struct modules *modules, pid_t process, int memory)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                             .find_debuginfo = find_no_debuginfo};
    *modules = (struct modules){.process = process,
                                .memory = memory,
                                .dwfl = dwfl_begin(&callbacks),
                                .maps = read_maps(process),
                                .list = calloc(MOST_MODULES, sizeof *modules->list)};
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", process);
    if (!modules->dwfl || !modules->maps || !modules->list ||
        readlink(link, modules->program, sizeof modules->program - 1) < 0)
        return false;
    drop_deleted_mark(modules->program);

    char *rest = modules->maps;
    for (char *line; modules->count < MOST_MODULES && (line = strsep(&rest, "\n"));)
        add_mapping(modules, line);
    for (struct module *module = modules->list; module < modules->list + modules->count; module++) {
        module->handle =
            dwfl_report_module(modules->dwfl, module->path, module->start, module->end);
        void **slot;
        if (!module->handle)
            return false;
        dwfl_module_info(module->handle, &slot, NULL, NULL, NULL, NULL, NULL, NULL);
        *slot = module;
    }
    return dwfl_report_end(modules->dwfl, NULL, NULL) == 0;
}

void modules_close(struct modules *modules)
{
    dwfl_end(modules->dwfl);
    free(modules->maps);
    free(modules->list);
}

const struct module *modules_at(const struct modules *modules, uint64_t address)
{
    for (size_t i = 0; i < modules->count; i++)
        if (module_has_code_at(&modules->list[i], address))
            return &modules->list[i];
    return NULL;
}
