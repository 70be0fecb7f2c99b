/* Reading a loaded program or library as the dynamic loader does, with no allocation or lock. */
#ifndef POSTERN_PRELOAD_ELF_H
#define POSTERN_PRELOAD_ELF_H

#include <link.h>
#include <stdint.h>

/* Each is NULL if the object lacks it. */
struct elf_tables {
    ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash;
    const uint32_t *hash;
    const uint16_t *versions;
};

/* Both return NULL if there is none. */
const ElfW(Phdr) *
    elf_segment_at(const struct dl_phdr_info *loaded, uint32_t type, uintptr_t address);
const ElfW(Dyn) * elf_dynamic_section(const struct dl_phdr_info *loaded);

/* What a dynamic entry points at, in an object that was loaded at `base`. */
void *elf_entry_address(const ElfW(Dyn) * entry, uintptr_t base);
/* `dynamic` may be NULL. */
struct elf_tables elf_read_tables(const ElfW(Dyn) * dynamic, uintptr_t base);
/* The index of the next symbol past `after` that defines the function `name`, directly or by an
 * IFUNC; 0 after the last. Each version of a function has its own. Start from 0. */
uint32_t elf_next_function(const struct elf_tables *tables, const char *name, uint32_t after);

#endif
