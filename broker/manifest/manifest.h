/* Manifests: a policy pinned for review, with the facts that gave it its meaning.
 *
 * A run under a manifest takes its rules from the manifest and from nowhere else. Source files and
 * flags are only compared with it, so one that changes after the comparison changes nothing.
 */
#ifndef POSTERN_MANIFEST_H
#define POSTERN_MANIFEST_H

#include <time.h>

#include "broker/manifest/machine.h"

enum {
    MANIFEST_VERSION = 1,
    MANIFEST_SKEW_SECONDS = 30,
    MANIFEST_TIME_SIZE = 32,
};

struct manifest {
    struct run_options options; /* also owns the strings below */
    const char *backstop;
    bool allow_unsandboxed;
    const char *signing_key; /* a real path, or NULL */
    time_t created;
    time_t expires;        /* 0 for never */
    struct strings paths;  /* as the policy names them */
    struct strings places; /* where each of those led */
    struct strings files;  /* the sources */
    struct strings digests;
};

struct manifest_request {
    const struct run_options *options;
    const struct machine *machine;
    bool allow_unsandboxed;
    const char *sign_key; /* or NULL */
    time_t created;
    time_t expires;
};

/* Replaces `path` in one step, or leaves it as it was. */
bool manifest_write(const char *path, const struct manifest_request *request,
                    struct failure *failure);

/* Checks the signature before anything is parsed, and then the dates. `verify_key` is NULL for a
 * manifest that must be unsigned. `manifest` starts zeroed, and is to be cleared either way. */
bool manifest_read(const char *path, const char *verify_key, time_t now, struct manifest *manifest,
                   struct failure *failure);
void manifest_clear(struct manifest *manifest);
/* ISO 8601, in UTC. Returns `text`. */
const char *manifest_format_time(time_t moment, char text[MANIFEST_TIME_SIZE]);

/* ---- Drift. Each names the first difference. ---- */

/* The source files hold the same bytes, and the paths lead to the same places. */
bool manifest_check_files(const struct manifest *manifest, struct failure *failure);
bool manifest_check_machine(const struct manifest *manifest, const struct machine *machine,
                            struct failure *failure);
/* `options` means what the manifest's policy does, however its paths are spelled. */
bool manifest_check_policy(const struct manifest *manifest, const struct run_options *options,
                           struct failure *failure);
/* Every source of `options` is one of the manifest's. */
bool manifest_has_sources(const struct manifest *manifest, const struct run_options *options);

#endif
