/* Finding libc's functions. dlsym would do, but it allocates, its own symbol version would keep
 * programs on an older glibc from starting, and it can return a function's oldest version. */
#include "preload/preload.h"

#include "preload/linux/elf.h"

enum {
    NOT_THE_DEFAULT_VERSION = 0x8000,
    KNOWN_MAX = 100,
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

static void *find_in(struct object object, const char *name)
{
    struct elf_tables tables = elf_read_tables(object.dynamic, object.base);
    for (uint32_t index = 0; (index = elf_next_function(&tables, name, index));)
        if (ELF64_ST_TYPE(tables.symbols[index].st_info) == STT_FUNC &&
            !(tables.versions && (tables.versions[index] & NOT_THE_DEFAULT_VERSION)))
            return (void *)(object.base + tables.symbols[index].st_value);
    return NULL;
}

static int search_object(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    struct object object = {elf_dynamic_section(loaded), loaded->dlpi_addr};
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
    if (elf_dynamic_section(object) != _DYNAMIC)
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
    bool inside = elf_segment_at(object, PT_LOAD, *(uintptr_t *)context);
    for (const ElfW(Dyn) *entry = inside ? elf_dynamic_section(object) : NULL;
         entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_RPATH || entry->d_tag == DT_RUNPATH)
            return 1;
    return 0;
}

bool library_has_search_path(uintptr_t address)
{
    return dl_iterate_phdr(find_search_path, &address);
}
