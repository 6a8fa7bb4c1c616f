#include "spank/watch/stack/symbols.h"

#include <string.h>

struct table {
    Elf *elf;
    GElf_Addr bias;
    size_t strings, count;
    const Elf64_Sym *entries;
};

static struct table find_table(const struct module *module, GElf_Word type)
{
    struct table table = {0};
    table.elf = dwfl_module_getelf(module->handle, &table.bias);
    if (gelf_getclass(table.elf) != ELFCLASS64)
        return table;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(table.elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        const Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_buf) {
            table.strings = header.sh_link;
            table.entries = data->d_buf;
            table.count = data->d_size / sizeof *table.entries;
        }
    }
    return table;
}

/* Only libdw finds the symbols of an image that was copied from memory. */
static bool lacks_sections(const struct module *module)
{
    return !elf_nextscn(dwfl_module_getelf(module->handle, &(GElf_Addr){0}), NULL);
}

static bool is_open(const struct module *module, const struct symbol *symbol)
{
    return !symbol->name && module_has_code_at(module, symbol->address);
}

/* Of aliases, `sleep` reads better than `__sleep`. */
static bool is_plainer(const char *name, const char *than)
{
    return name && (!than || strspn(name, "_") < strspn(than, "_"));
}

static void name_from(const struct module *module, GElf_Word type, struct symbol *symbols,
                      size_t count)
{
    /* Most entries are far from every question. This rules them out by the page. */
    enum { PAGE_BITS = 12, SLOTS = 8192 };
    bool asked[SLOTS] = {0};
    struct symbol *open[MOST_SYMBOLS];
    size_t open_count = 0;
    for (size_t i = 0; i < count; i++)
        if (is_open(module, &symbols[i])) {
            open[open_count++] = &symbols[i];
            asked[(symbols[i].address >> PAGE_BITS) % SLOTS] = true;
        }
    if (!open_count)
        return;

    struct table table = find_table(module, type);
    for (size_t e = 0; e < table.count; e++) {
        const Elf64_Sym *entry = &table.entries[e];
        uint64_t start = entry->st_value + table.bias, size = entry->st_size;
        if (size <= 1 << PAGE_BITS && !asked[(start >> PAGE_BITS) % SLOTS] &&
            !asked[((start + size) >> PAGE_BITS) % SLOTS])
            continue;
        if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC || entry->st_shndx == SHN_UNDEF)
            continue;
        for (size_t i = 0; i < open_count; i++) {
            if (open[i]->address - start >= size)
                continue;
            const char *name = elf_strptr(table.elf, table.strings, entry->st_name);
            if (is_plainer(name, open[i]->name))
                *open[i] = (struct symbol){open[i]->address, name, start};
        }
    }
}

void symbols_name(const struct module *module, struct symbol *symbols, size_t count)
{
    name_from(module, SHT_DYNSYM, symbols, count);
    name_from(module, SHT_SYMTAB, symbols, count);
    if (!lacks_sections(module))
        return;
    for (struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        GElf_Off offset = 0;
        if (!is_open(module, symbol))
            continue;
        symbol->name = dwfl_module_addrinfo(module->handle, symbol->address, &offset,
                                            &(GElf_Sym){0}, NULL, NULL, NULL);
        symbol->start = symbol->address - offset;
    }
}

uint64_t symbols_find(const struct module *module, const char *name)
{
    struct table table = find_table(module, SHT_DYNSYM);
    for (size_t i = 0; i < table.count; i++) {
        const Elf64_Sym *entry = &table.entries[i];
        const char *found = elf_strptr(table.elf, table.strings, entry->st_name);
        if (found && entry->st_shndx != SHN_UNDEF && strcmp(found, name) == 0)
            return entry->st_value + table.bias;
    }
    int count = lacks_sections(module) ? dwfl_module_getsymtab(module->handle) : 0;
    for (int i = 0; i < count; i++) {
        GElf_Sym entry;
        GElf_Addr address;
        const char *found =
            dwfl_module_getsym_info(module->handle, i, &entry, &address, NULL, NULL, NULL);
        if (found && entry.st_shndx != SHN_UNDEF && strcmp(found, name) == 0)
            return address;
    }
    return 0;
}
