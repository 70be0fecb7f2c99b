/* What this folder's files share. */
#ifndef POSTERN_MANIFEST_PARTS_H
#define POSTERN_MANIFEST_PARTS_H

#include <jansson.h>

#include "broker/manifest/crypto.h"
#include "broker/manifest/manifest.h"
#include "common/scope.h"

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

enum {
    MANIFEST_SIZE_MAX = 64 << 20
};

/* document.c: the JSON, less its signature. */
char *manifest_encode(const struct manifest_request *request, struct failure *failure);
bool manifest_decode(const char *bytes, size_t size, struct manifest *manifest,
                     struct failure *failure);

/* seal.c. The first replaces `*text`; the second takes the signature out of `bytes`. */
bool manifest_seal(char **text, const char *key_path, struct failure *failure);
bool manifest_unseal(char *bytes, size_t *size, const char *key_path, struct failure *failure);

/* storage.c. Allocated, with a NUL after the last byte; NULL with errno. */
char *manifest_slurp(const char *path, int open_flags, size_t limit, size_t *size);

/* paths.c. The strings are allocated. */
bool manifest_is_path_rule(const struct rule *rule);
/* The absolute path that a rule names. `wildcard` is the offset at which its pattern starts. */
char *manifest_rule_path(const struct rule *rule, const char *current, size_t *wildcard);
/* Like realpath(), but the end of the path need not exist. "~" is the home directory. */
char *manifest_resolve(const char *path);

#endif
