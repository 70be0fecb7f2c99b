#include "preload/calls/linux/image.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "preload/linux/raw.h"

/* The relocations that store a symbol's address whole. */
#ifdef __x86_64__
#define ADDRESS_FOR_CALLS R_X86_64_JUMP_SLOT
#define ADDRESS_IN_GOT R_X86_64_GLOB_DAT
#define ADDRESS_IN_DATA R_X86_64_64
#else
#define ADDRESS_FOR_CALLS R_AARCH64_JUMP_SLOT
#define ADDRESS_IN_GOT R_AARCH64_GLOB_DAT
#define ADDRESS_IN_DATA R_AARCH64_ABS64
#endif

static uintptr_t page_size;

bool image_holds(const struct image *image, uintptr_t address)
{
    return elf_segment_at(image->loaded, PT_LOAD, address);
}

static void note_relocations(struct image *image, const ElfW(Dyn) * entry)
{
    if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
        image->relocations[entry->d_tag == DT_JMPREL].entries =
            elf_entry_address(entry, image->loaded->dlpi_addr);
    else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
        image->relocations[entry->d_tag == DT_PLTRELSZ].size = entry->d_un.d_val;
}

bool image_open(struct image *image, const struct dl_phdr_info *loaded)
{
    const ElfW(Dyn) *dynamic = elf_dynamic_section(loaded);
    *image =
        (struct image){.loaded = loaded, .tables = elf_read_tables(dynamic, loaded->dlpi_addr)};
    if (!page_size)
        page_size = getauxval(AT_PAGESZ);
    for (const ElfW(Dyn) *entry = dynamic; entry && entry->d_tag != DT_NULL; entry++)
        note_relocations(image, entry);
    return image->tables.symbols && image->tables.names;
}

ElfW(Sym) *
    image_next_definition(const struct image *image, const char *name, const ElfW(Sym) * previous)
{
    uint32_t after = previous ? (uint32_t)(previous - image->tables.symbols) : 0;
    uint32_t index = elf_next_function(&image->tables, name, after);
    return index ? &image->tables.symbols[index] : NULL;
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
    const ElfW(Phdr) *part = elf_segment_at(image->loaded, PT_LOAD, address);
    if (!part || elf_segment_at(image->loaded, PT_GNU_RELRO, address | (page_size - 1)))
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
    return (type == ADDRESS_FOR_CALLS || type == ADDRESS_IN_GOT || type == ADDRESS_IN_DATA) &&
           relocation->r_offset % sizeof(uintptr_t) == 0;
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
            const ElfW(Sym) *symbol = &image->tables.symbols[ELF64_R_SYM(relocation->r_info)];
            uintptr_t chosen = choose(image->tables.names + symbol->st_name, bound);
            if (chosen != bound && set_writable(image, slot, true)) {
                *slot = chosen;
                set_writable(image, slot, false);
            }
        }
    }
}
