/* Manifests on disk. */
#include "broker/manifest/parts.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/path.h"

char *manifest_slurp(const char *path, int open_flags, size_t limit, size_t *size)
{
    struct stat status;
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | open_flags);
    if (fd < 0 || fstat(fd, &status) != 0)
        return NULL;
    if (S_ISREG(status.st_mode) && (size_t)status.st_size < limit)
        limit = status.st_size;
    AUTO_FREE char *bytes = memory_new(limit + 1);
    for (*size = 0; *size <= limit;) {
        ssize_t count = read(fd, bytes + *size, limit + 1 - *size);
        if (count <= 0)
            return count == 0 ? scope_take((void *)&bytes) : NULL;
        *size += count;
    }
    errno = EFBIG;
    return NULL;
}

static bool is_same_file(const struct stat *status, const char *path)
{
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == status->st_dev &&
           other.st_ino == status->st_ino;
}

static bool check_replaceable(const char *path, const struct manifest_request *request,
                              struct failure *failure)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return failure_set(failure, "will not replace %s: it is not a regular file", path);
    if (is_same_file(&status, request->sign_key))
        return failure_set(failure, "will not replace %s: it is the signing key", path);
    for (size_t i = 0; i < request->options->source_count; i++)
        if (is_same_file(&status, request->options->sources[i].path))
            return failure_set(failure, "will not replace %s: the policy comes from it", path);
    return true;
}

/* A variable's value may be a secret. */
static mode_t choose_mode(const struct run_options *options)
{
    mode_t mask = umask(0);
    umask(mask);
    for (size_t i = 0; i < options->rule_count; i++)
        if (options->rules[i].kind == RULE_ENV && strchr(options->rules[i].value, '='))
            return 0600;
    return 0644 & ~mask;
}

static bool write_all(int fd, const char *text)
{
    for (size_t left = strlen(text); left;) {
        ssize_t count = write(fd, text, left);
        if (count < 0)
            return false;
        text += count;
        left -= count;
    }
    return true;
}

static bool replace(const char *path, const char *text, mode_t mode, struct failure *failure)
{
    AUTO_FREE char *draft =
        memory_format("%.*s.postern-plan-XXXXXX", (int)(path_last(path) - path), path);
    AUTO_FD int fd = mkostemp(draft, O_CLOEXEC);
    if (fd >= 0 && write_all(fd, text) && fchmod(fd, mode) == 0 && fsync(fd) == 0 &&
        rename(draft, path) == 0)
        return true;
    failure_set(failure, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0)
        unlink(draft);
    return false;
}

bool manifest_write(const char *path, const struct manifest_request *request,
                    struct failure *failure)
{
    AUTO_FREE char *text = manifest_encode(request, failure);
    if (!text || (request->sign_key && !manifest_seal(&text, request->sign_key, failure)))
        return false;
    if (strlen(text) > MANIFEST_SIZE_MAX)
        return failure_set(failure, "the manifest would be over %d MiB", MANIFEST_SIZE_MAX >> 20);
    return check_replaceable(path, request, failure) &&
           replace(path, text, choose_mode(request->options), failure);
}

/* A manifest from the future would outlive its term, so an expiry bounds both ends. */
static bool check_dates(const struct manifest *manifest, time_t now, struct failure *failure)
{
    char text[MANIFEST_TIME_SIZE];
    if (!manifest->expires)
        return true;
    if (now > manifest->expires + MANIFEST_SKEW_SECONDS)
        return failure_set(failure, "it expired at %s; plan and sign it again",
                           manifest_format_time(manifest->expires, text));
    return now >= manifest->created - MANIFEST_SKEW_SECONDS ||
           failure_set(failure, "it is not valid until %s; check this machine's clock",
                       manifest_format_time(manifest->created, text));
}

bool manifest_read(const char *path, const char *verify_key, time_t now, struct manifest *manifest,
                   struct failure *failure)
{
    size_t size;
    struct failure cause;
    AUTO_FREE char *bytes = manifest_slurp(path, 0, MANIFEST_SIZE_MAX, &size);
    if (!bytes)
        return failure_set(failure, "cannot read the manifest %s: %s", path, strerror(errno));
    return ((!verify_key || manifest_unseal(bytes, &size, verify_key, &cause)) &&
            manifest_decode(bytes, size, manifest, &cause) && check_dates(manifest, now, &cause)) ||
           failure_set(failure, "cannot use the manifest %s: %s", path, cause.message);
}
