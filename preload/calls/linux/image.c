#include "preload/calls/linux/image.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "preload/linux/raw.h"

static uintptr_t page_size;

static const ElfW(Phdr) * segment_at(const struct image *image, uint32_t type, uintptr_t address)
{
    const struct dl_phdr_info *loaded = image->loaded;
    for (const ElfW(Phdr) *part = loaded->dlpi_phdr; part < loaded->dlpi_phdr + loaded->dlpi_phnum;
         part++)
        if (part->p_type == type && address - loaded->dlpi_addr - part->p_vaddr < part->p_memsz)
            return part;
    return NULL;
}

bool image_holds(const struct image *image, uintptr_t address)
{
    return segment_at(image, PT_LOAD, address);
}

static void note_entry(struct image *image, const ElfW(Dyn) * entry)
{
    /* glibc relocates these in place; musl does not. */
    uintptr_t base = image->loaded->dlpi_addr;
    void *address = (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
    if (entry->d_tag == DT_SYMTAB)
        image->symbols = address;
    else if (entry->d_tag == DT_STRTAB)
        image->names = address;
    else if (entry->d_tag == DT_GNU_HASH)
        image->gnu_hash = address;
    else if (entry->d_tag == DT_HASH)
        image->hash = address;
    else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
        image->relocations[entry->d_tag == DT_JMPREL].entries = address;
    else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
        image->relocations[entry->d_tag == DT_PLTRELSZ].size = entry->d_un.d_val;
}

bool image_open(struct image *image, const struct dl_phdr_info *loaded)
{
    *image = (struct image){.loaded = loaded};
    if (!page_size)
        page_size = getauxval(AT_PAGESZ);
    for (const ElfW(Phdr) *part = loaded->dlpi_phdr; part < loaded->dlpi_phdr + loaded->dlpi_phnum;
         part++)
        if (part->p_type == PT_DYNAMIC)
            for (const ElfW(Dyn) *entry = (const void *)(loaded->dlpi_addr + part->p_vaddr);
                 entry->d_tag != DT_NULL; entry++)
                note_entry(image, entry);
    return image->symbols && image->names;
}

static bool defines(const struct image *image, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &image->symbols[index];
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           (type == STT_FUNC || type == STT_GNU_IFUNC) &&
           strcmp(image->names + symbol->st_name, name) == 0;
}

/* Both return the first such symbol's index past `after`, or 0. */
static uint32_t find_by_gnu_hash(const struct image *image, const char *name, uint32_t after)
{
    const uint32_t *header = image->gnu_hash;
    const uint32_t *buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
    const uint32_t *chains = buckets + header[0];
    uint32_t hash = 5381;
    for (const char *byte = name; *byte; byte++)
        hash = hash * 33 + (unsigned char)*byte;

    for (uint32_t index = header[0] ? buckets[hash % header[0]] : 0; index; index++) {
        if (index > after && defines(image, index, name))
            return index;
        if (chains[index - header[1]] & 1)
            break;
    }
    return 0;
}

static uint32_t find_by_scan(const struct image *image, const char *name, uint32_t after)
{
    for (uint32_t index = after + 1; image->hash && index < image->hash[1]; index++)
        if (defines(image, index, name))
            return index;
    return 0;
}

ElfW(Sym) *
    image_next_definition(const struct image *image, const char *name, const ElfW(Sym) * previous)
{
    uint32_t after = previous ? (uint32_t)(previous - image->symbols) : 0;
    uint32_t index = (image->gnu_hash ? find_by_gnu_hash : find_by_scan)(image, name, after);
    return index ? &image->symbols[index] : NULL;
}

uintptr_t image_address(const struct image *image, const ElfW(Sym) * symbol)
{
    typedef uintptr_t chooser(uint64_t capabilities, const void *more);
    uintptr_t address = image->loaded->dlpi_addr + symbol->st_value;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((chooser *)address)(getauxval(AT_HWCAP), NULL);
    return address;
}

/* As the loader left it. RELRO covers a page only if it reaches the page's end. */
static int protection_at(const struct image *image, uintptr_t address)
{
    const ElfW(Phdr) *part = segment_at(image, PT_LOAD, address);
    if (!part || segment_at(image, PT_GNU_RELRO, address | (page_size - 1)))
        return PROT_READ;
    return PROT_READ | (part->p_flags & PF_W ? PROT_WRITE : 0) |
           (part->p_flags & PF_X ? PROT_EXEC : 0);
}

/* Makes the page at `place` writable, or puts it back as it was. */
static bool set_writable(const struct image *image, const void *place, bool writable)
{
    int usual = protection_at(image, (uintptr_t)place);
    return (usual & PROT_WRITE) || RAW(mprotect, (long)((uintptr_t)place & ~(page_size - 1)),
                                       (long)page_size, usual | (writable ? PROT_WRITE : 0)) == 0;
}

void image_redefine(const struct image *image, ElfW(Sym) * symbol, uintptr_t address)
{
    /* The two fields may lie in different pages, and must change together or not at all. */
    if (set_writable(image, &symbol->st_value, true) &&
        set_writable(image, &symbol->st_info, true)) {
        symbol->st_value = address - image->loaded->dlpi_addr;
        symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
    }
    set_writable(image, &symbol->st_value, false);
    set_writable(image, &symbol->st_info, false);
}

static bool binds_an_address(const ElfW(Rela) * relocation)
{
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
#ifdef __x86_64__
    bool plain = type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
#else
    bool plain =
        type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
#endif
    return plain && relocation->r_offset % sizeof(uintptr_t) == 0;
}

void image_rebind(const struct image *image, uintptr_t (*choose)(const char *name, uintptr_t bound))
{
    for (const struct relocations *table = image->relocations; table < image->relocations + 2;
         table++) {
        for (size_t i = 0; table->entries && i < table->size / sizeof *table->entries; i++) {
            const ElfW(Rela) *relocation = &table->entries[i];
            if (!binds_an_address(relocation))
                continue;
            uintptr_t *slot = (uintptr_t *)(image->loaded->dlpi_addr + relocation->r_offset);
            uintptr_t bound = *slot;
            uintptr_t chosen = choose(
                image->names + image->symbols[ELF64_R_SYM(relocation->r_info)].st_name, bound);
            if (chosen != bound && set_writable(image, slot, true)) {
                *slot = chosen;
                set_writable(image, slot, false);
            }
        }
    }
}
