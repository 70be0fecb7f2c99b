/* Hash tables are uthash's, set up here. They compare keys as bytes, so a key may have no padding,
 * and they keep their elements in the order of adding. Not for the preload: they allocate. */
#ifndef POSTERN_HASH_H
#define POSTERN_HASH_H

#include <stdint.h>
#include <string.h>

#include "common/memory.h"

#define HASH_FNV_BASIS UINT64_C(0xcbf29ce484222325)

/* FNV-1a. Stored names and checksums depend on its exact values. */
static inline uint64_t hash_fnv(uint64_t hash, const void *bytes, size_t size)
{
    for (const unsigned char *byte = bytes; size > 0; size--)
        /* NOLINTNEXTLINE(*UndefinedBinaryOperatorResult): it loses sight of a number's bytes */
        hash = (hash ^ *byte++) * 0x100000001b3;
    return hash;
}

/* A run chooses many of the keys, so the seed is an address that differs from launch to launch. */
static inline unsigned hash_key(const char *key, size_t size)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t hash = (uintptr_t)memory_new * odd;
    for (uint64_t word; size >= sizeof word; size -= sizeof word, key += sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = (hash ^ word) * odd;
        hash = (hash ^ hash >> 32) * odd;
    }
    return (unsigned)(hash_fnv(hash, key, size) * odd >> 32);
}

#define HASH_FUNCTION(key, size, result) ((result) = hash_key((const char *)(key), size))
#define uthash_malloc(size) memory_uncleared(size)

#include <uthash.h>

#endif
