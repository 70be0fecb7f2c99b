#include "preload/linux/elf.h"

#include <stdbool.h>
#include <string.h>

const ElfW(Phdr) *
    elf_segment_at(const struct dl_phdr_info *loaded, uint32_t type, uintptr_t address)
{
    for (const ElfW(Phdr) *part = loaded->dlpi_phdr; part < loaded->dlpi_phdr + loaded->dlpi_phnum;
         part++)
        if (part->p_type == type && address - loaded->dlpi_addr - part->p_vaddr < part->p_memsz)
            return part;
    return NULL;
}

const ElfW(Dyn) * elf_dynamic_section(const struct dl_phdr_info *loaded)
{
    for (size_t i = 0; i < loaded->dlpi_phnum; i++)
        if (loaded->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const void *)(loaded->dlpi_addr + loaded->dlpi_phdr[i].p_vaddr);
    return NULL;
}

/* glibc relocates these in place; musl does not. */
void *elf_entry_address(const ElfW(Dyn) * entry, uintptr_t base)
{
    return (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
}

struct elf_tables elf_read_tables(const ElfW(Dyn) * dynamic, uintptr_t base)
{
    struct elf_tables tables = {0};
    for (const ElfW(Dyn) *entry = dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        void *address = elf_entry_address(entry, base);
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

static bool defines(const struct elf_tables *tables, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           (type == STT_FUNC || type == STT_GNU_IFUNC) &&
           strcmp(tables->names + symbol->st_name, name) == 0;
}

/* Both return the first such symbol's index past `after`, or 0. */
static uint32_t find_by_gnu_hash(const struct elf_tables *tables, const char *name, uint32_t after)
{
    const uint32_t *header = tables->gnu_hash;
    const uint32_t *buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
    const uint32_t *chains = buckets + header[0];
    uint32_t hash = 5381;
    for (const char *byte = name; *byte; byte++)
        hash = hash * 33 + (unsigned char)*byte;

    for (uint32_t index = header[0] ? buckets[hash % header[0]] : 0; index; index++) {
        if (index > after && defines(tables, index, name))
            return index;
        if (chains[index - header[1]] & 1)
            break;
    }
    return 0;
}

static uint32_t find_by_scan(const struct elf_tables *tables, const char *name, uint32_t after)
{
    for (uint32_t index = after + 1; tables->hash && index < tables->hash[1]; index++)
        if (defines(tables, index, name))
            return index;
    return 0;
}

uint32_t elf_next_function(const struct elf_tables *tables, const char *name, uint32_t after)
{
    if (!tables->symbols || !tables->names)
        return 0;
    return (tables->gnu_hash ? find_by_gnu_hash : find_by_scan)(tables, name, after);
}
