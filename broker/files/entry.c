/* Making and removing names: mkdir, mknod, symlink, link, unlink. */
#include "broker/files/files.h"

#include <fcntl.h>

#include "broker/caller/process.h"
#include "common/scope.h"

static int resolve_new(const struct request *request, const struct target *target,
                       struct place *place)
{
    int error = place_resolve(request->caller, target, RESOLVE_ENTRY, place);
    return error ? error : place->exists ? EEXIST : 0;
}

static int permit_new(struct files *files, const struct request *request, enum change change,
                      struct place *place)
{
    int error = resolve_new(request, &request->target[0], place);
    return error ? error : files_permit(files, request->caller, place, OP_WRITE, change);
}

struct answer files_mkdir(struct files *files, const struct request *request)
{
    AUTO_PLACE struct place place = PLACE_INIT;
    AUTO_RWLOCK pthread_rwlock_t *lock = files_lock_to_create(files, request->caller, false);
    int error = permit_new(files, request, CHANGE_CREATE, &place);
    if (error)
        return answer_errno(error);
    AUTO_LOCK pthread_mutex_t *claim = files_begin_claim(files, &place);
    return files_claim(files, &place, claim,
                       answer_result(mkdirat(place.parent, place.name, request->mode)));
}

struct answer files_mknod(struct files *files, const struct request *request)
{
    AUTO_PLACE struct place place = PLACE_INIT;
    AUTO_RWLOCK pthread_rwlock_t *lock = files_lock_to_create(files, request->caller, false);
    int error = resolve_new(request, &request->target[0], &place);
    if (!error && (S_ISCHR(request->mode) || S_ISBLK(request->mode)))
        return judge_refuse(files->judge, request->caller, OP_WRITE, place.path,
                            verdict_fixed("a run cannot make device nodes", geteuid() != 0), EPERM);
    if (error || (error = files_permit(files, request->caller, &place, OP_WRITE, CHANGE_CREATE)) ||
        (error = files_permit_mode(files, request, &place)))
        return answer_errno(error);
    AUTO_LOCK pthread_mutex_t *claim = files_begin_claim(files, &place);
    return files_claim(files, &place, claim,
                       answer_result(mknodat(place.parent, place.name, request->mode, 0)));
}

struct answer files_symlink(struct files *files, const struct request *request)
{
    AUTO_PLACE struct place place = PLACE_INIT;
    AUTO_RWLOCK pthread_rwlock_t *lock = scope_lock_shared(&files->names);
    int error = request->name[0] ? permit_new(files, request, CHANGE_SYMLINK, &place) : ENOENT;
    if (error)
        return answer_errno(error);
    AUTO_LOCK pthread_mutex_t *claim = files_begin_claim(files, &place);
    return files_claim(files, &place, claim,
                       answer_result(symlinkat(request->name, place.parent, place.name)));
}

/* A new name is a way to write the old file. EXDEV makes tools copy it instead. */
static int permit_link_source(struct files *files, struct caller *caller,
                              const struct place *source)
{
    if (source->anonymous)
        return EXDEV;
    const char *target;
    struct verdict verdict = files_decide(files, source, OP_WRITE, CHANGE_CREATE, &target);
    if (verdict.allowed)
        return 0;
    verdict.harmless = verdict.ungranted;
    judge_record(files->judge, caller_identity(caller), OP_WRITE, target, NULL, verdict);
    return EXDEV;
}

static int resolve_link_source(const struct request *request, struct place *source)
{
    if (request->flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return EINVAL;
    int how = place_how(request->flags & AT_SYMLINK_FOLLOW ? request->flags
                                                           : request->flags | AT_SYMLINK_NOFOLLOW);
    int error = place_resolve(request->caller, &request->target[0], how, source);
    return error ? error : source->exists ? 0 : ENOENT;
}

struct answer files_link(struct files *files, const struct request *request)
{
    AUTO_PLACE struct place source = PLACE_INIT;
    AUTO_PLACE struct place place = PLACE_INIT;
    AUTO_RWLOCK pthread_rwlock_t *lock = scope_lock_shared(&files->names);
    int error = resolve_link_source(request, &source);
    if (error || (error = resolve_new(request, &request->target[1], &place)))
        return answer_errno(error);
    if (S_ISDIR(source.status.st_mode))
        return answer_errno(EPERM);
    enum change change = S_ISLNK(source.status.st_mode) ? CHANGE_SYMLINK : CHANGE_CREATE;
    error = files_permit(files, request->caller, &place, OP_WRITE, change);
    if (error || (error = permit_link_source(files, request->caller, &source)))
        return answer_errno(error);

    char pinned[DESCRIPTOR_PATH_SIZE];
    process_descriptor_path(source.object, pinned);
    AUTO_LOCK pthread_mutex_t *claim = files_begin_claim(files, &place);
    return files_claim(
        files, &place, claim,
        answer_result(linkat(AT_FDCWD, pinned, place.parent, place.name, AT_SYMLINK_FOLLOW)));
}

static int error_for_removal(int flags, const struct place *place)
{
    if (!place->exists)
        return ENOENT;
    if (S_ISDIR(place->status.st_mode))
        return flags & AT_REMOVEDIR ? 0 : EISDIR;
    return (flags & AT_REMOVEDIR) || place->trailing_slash ? ENOTDIR : 0;
}

struct answer files_unlink(struct files *files, const struct request *request)
{
    if (request->flags & ~AT_REMOVEDIR)
        return answer_errno(EINVAL);
    AUTO_PLACE struct place place = PLACE_INIT;
    AUTO_RWLOCK pthread_rwlock_t *lock = scope_lock_shared(&files->names);
    int error = place_resolve(request->caller, &request->target[0], RESOLVE_ENTRY, &place);
    if (error || (error = error_for_removal(request->flags, &place)))
        return answer_errno(error);
    /* "." and ".." can never be removed; the kernel has an errno for each. */
    enum change change = S_ISLNK(place.status.st_mode) ? CHANGE_SYMLINK : CHANGE_REMOVE;
    if (!place.dots && (error = files_permit(files, request->caller, &place, OP_WRITE, change)))
        return answer_errno(error);
    struct answer answer = answer_result(unlinkat(place.parent, place.name, request->flags));
    owned_release(files->judge->owned, &place.status);
    return answer;
}
