/* A loaded program or library: the functions that it defines, and its references to others'. */
#ifndef POSTERN_PRELOAD_CALLS_IMAGE_H
#define POSTERN_PRELOAD_CALLS_IMAGE_H

#include <stdbool.h>
#include <stddef.h>

#include "preload/linux/elf.h"

struct relocations {
    const ElfW(Rela) * entries;
    size_t size;
};

struct image {
    const struct dl_phdr_info *loaded;
    struct elf_tables tables;
    struct relocations relocations[2]; /* of its data, and of its PLT */
};

/* False if it has no symbols. */
bool image_open(struct image *image, const struct dl_phdr_info *loaded);
bool image_holds(const struct image *image, uintptr_t address);

/* The function `name`, a version at a time: `previous` is NULL at first. NULL after the last. */
ElfW(Sym) *
    image_next_definition(const struct image *image, const char *name, const ElfW(Sym) * previous);
/* Where calls to it go. The image must have been relocated. */
uintptr_t image_address(const struct image *image, const ElfW(Sym) * symbol);
/* Makes the loader, and dlsym, find `address` for this symbol from now on. */
void image_redefine(const struct image *image, ElfW(Sym) * symbol, uintptr_t address);
/* Replaces each address that the loader has bound a name to with what `choose` returns. */
void image_rebind(const struct image *image,
                  uintptr_t (*choose)(const char *name, uintptr_t bound));

#endif
