/* Finding libc's functions. dlsym would do, but it allocates, its own symbol version would keep
 * programs on an older glibc from starting, and it can return a function's oldest version. */
#include "preload/preload.h"

#include <link.h>
#include <string.h>

enum {
    NOT_THE_DEFAULT_VERSION = 0x8000,
    KNOWN_MAX = 128,
};

struct tables {
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash;
    const uint32_t *hash;
    const uint16_t *versions;
};

struct object {
    const ElfW(Dyn) * dynamic;
    uintptr_t base;
};

struct search {
    const char *name;
    bool notes;
    bool past_self;
    void *found;
};

/* NOLINTNEXTLINE(readability-redundant-declaration): musl has no header for it */
extern ElfW(Dyn) _DYNAMIC[];

static struct object known[KNOWN_MAX];
static _Atomic size_t known_count;

static const ElfW(Dyn) * dynamic_section(const struct dl_phdr_info *object)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    return NULL;
}

static struct tables read_tables(const ElfW(Dyn) * entry, uintptr_t base)
{
    struct tables tables = {0};
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* glibc relocates these in place; musl does not. */
        const void *address =
            (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            tables.hash = address;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = address;
    }
    return tables;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           !(tables->versions && (tables->versions[index] & NOT_THE_DEFAULT_VERSION)) &&
           strcmp(tables->names + symbol->st_name, name) == 0;
}

/* Both return the symbol's index, or 0. */
static uint32_t find_by_gnu_hash(const struct tables *tables, const char *name)
{
    const uint32_t *header = tables->gnu_hash;
    const uint32_t *buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
    const uint32_t *chains = buckets + header[0];
    uint32_t hash = 5381;
    for (const char *byte = name; *byte; byte++)
        hash = hash * 33 + (unsigned char)*byte;

    for (uint32_t index = header[0] ? buckets[hash % header[0]] : 0; index; index++) {
        if (defines(tables, index, name))
            return index;
        if (chains[index - header[1]] & 1)
            break;
    }
    return 0;
}

static uint32_t find_by_scan(const struct tables *tables, const char *name)
{
    for (uint32_t index = 1; tables->hash && index < tables->hash[1]; index++)
        if (defines(tables, index, name))
            return index;
    return 0;
}

static void *find_in(struct object object, const char *name)
{
    struct tables tables = read_tables(object.dynamic, object.base);
    if (!tables.symbols || !tables.names)
        return NULL;
    uint32_t index = (tables.gnu_hash ? find_by_gnu_hash : find_by_scan)(&tables, name);
    return index ? (void *)(object.base + tables.symbols[index].st_value) : NULL;
}

static int search_object(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    struct object object = {dynamic_section(loaded), loaded->dlpi_addr};
    if (!search->past_self) {
        search->past_self = object.dynamic == _DYNAMIC;
        return 0;
    }
    if (search->notes && known_count < KNOWN_MAX) {
        known[known_count] = object;
        known_count++;
    }
    search->found = find_in(object, search->name);
    return search->found != NULL;
}

/* dl_iterate_phdr takes a lock, which a forked child may find held for ever, and kill() must work
 * there. So the libraries up to libc, which are never unloaded, are noted at the start. */
__attribute__((constructor(101))) static void note_libraries(void)
{
    dl_iterate_phdr(search_object, &(struct search){.name = "clearenv", .notes = true});
}

void *next_symbol(const char *name, void *_Atomic *cache)
{
    struct search search = {.name = name, .found = *cache};
    if (search.found)
        return search.found;
    for (size_t i = 0; i < known_count && !search.found; i++)
        search.found = find_in(known[i], name);
    if (!search.found)
        dl_iterate_phdr(search_object, &search);
    *cache = search.found;
    return search.found;
}

static int find_self(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    if (dynamic_section(object) != _DYNAMIC)
        return 0;
    *(const char **)context = object->dlpi_name;
    return 1;
}

const char *own_path(void)
{
    static const char *_Atomic cached;
    const char *path = cached;
    if (!path && dl_iterate_phdr(find_self, (void *)&path))
        cached = path;
    return path ? path : "";
}

static int find_search_path(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    uintptr_t offset = *(uintptr_t *)context - object->dlpi_addr;
    bool inside = false;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++)
        inside |= part->p_type == PT_LOAD && offset - part->p_vaddr < part->p_memsz;
    for (const ElfW(Dyn) *entry = inside ? dynamic_section(object) : NULL;
         entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_RPATH || entry->d_tag == DT_RUNPATH)
            return 1;
    return 0;
}

bool library_has_search_path(uintptr_t address)
{
    return dl_iterate_phdr(find_search_path, &address);
}
