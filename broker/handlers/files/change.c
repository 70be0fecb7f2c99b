/* Changing a file that exists: truncate, chmod, chown, utimes, extended attributes. Landlock covers
 * none but the first, so these never proceed. */
#include "broker/handlers/files/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/xattr.h>

#include "broker/handlers/files/guard/guard.h"
#include "broker/sandbox/caller/process.h"
#include "common/scope.h"

/* A trapped caller's descriptor, like a path, is only pinned here. */
static bool has_own_descriptor(const struct call *call)
{
    return !call->target[0].path && !call->trapped;
}

static long change_times(const struct call *call, int object)
{
    struct timespec times[2];
    if (call->data)
        memcpy(times, call->data, sizeof times);
    return utimensat(object, "", call->data ? times : NULL, AT_EMPTY_PATH);
}

static long change_size(void *argument)
{
    const struct act *act = argument;
    char path[DESCRIPTOR_PATH_SIZE];
    if ((errno = files_drop_set_id(act->place)))
        return -1;
    return truncate(process_descriptor_path(act->place->object, path), act->call->number[0]);
}

static long change_attributes(void *argument)
{
    const struct act *act = argument;
    const struct call *call = act->call;
    int object = act->place->object;
    char path[DESCRIPTOR_PATH_SIZE];
    switch (call->kind) {
    case CALL_CHMOD:
        return has_own_descriptor(call) ? fchmod(object, call->mode)
                                        : chmod(process_descriptor_path(object, path), call->mode);
    case CALL_CHOWN:
        return fchownat(object, "", (uid_t)call->number[0], (gid_t)call->number[1], AT_EMPTY_PATH);
    case CALL_UTIMES:
        return change_times(call, object);
    case CALL_SETXATTR:
        return setxattr(process_descriptor_path(object, path), call->name, call->data, call->size,
                        (int)call->number[0]);
    default:
        return removexattr(process_descriptor_path(object, path), call->name);
    }
}

static bool exceeds_limit(const struct call *call, const struct place *place)
{
    struct rlimit limit;
    return call->number[0] > place->status.st_size &&
           prlimit(caller_identity(call->caller)->pid, RLIMIT_FSIZE, NULL, &limit) == 0 &&
           (rlim_t)call->number[0] > limit.rlim_cur;
}

static int error_for_object(const struct call *call, const struct place *place)
{
    mode_t mode = place->status.st_mode;
    if (!place->exists)
        return ENOENT;
    if (has_own_descriptor(call) && (fcntl(place->object, F_GETFL) & O_PATH))
        return EBADF;
    if (call->kind == CALL_TRUNCATE && !S_ISREG(mode))
        return S_ISDIR(mode) ? EISDIR : EINVAL;
    if (call->kind == CALL_TRUNCATE && exceeds_limit(call, place))
        return EFBIG;
    return call->kind == CALL_CHMOD && S_ISLNK(mode) ? EOPNOTSUPP : 0;
}

static int permit(struct files *files, const struct call *call, struct place *place)
{
    bool truncates = call->kind == CALL_TRUNCATE;
    if (truncates && (place->held_access & W_OK))
        return 0;
    if (place->anonymous)
        return truncates ? EACCES : 0;
    if (guard_change(files, call, place))
        return EACCES;
    /* Setting the times to now takes only write access. */
    bool touches = call->kind == CALL_UTIMES && !call->data && !place->unlinked;
    int error = files_permit(files, call->caller, place, OP_WRITE,
                             truncates || touches ? CHANGE_CONTENT : CHANGE_METADATA);
    if (!error && call->kind == CALL_CHMOD && !S_ISDIR(place->status.st_mode))
        error = files_permit_mode(files, call, place);
    return error;
}

struct answer files_change(struct files *files, const struct call *call)
{
    if (call->flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return answer_errno(EINVAL);
    AUTO_PLACE struct place place = PLACE_INIT;
    AUTO_RWLOCK pthread_rwlock_t *lock = scope_lock_shared(&files->names);
    int error = place_resolve(call->caller, &call->target[0], place_how(call->flags), &place);
    if (error || (error = error_for_object(call, &place)) || (error = permit(files, call, &place)))
        return answer_errno(error);
    scope_unlock_rw(&lock);
    bool truncates = call->kind == CALL_TRUNCATE;
    struct act act = {.perform = truncates ? change_size : change_attributes,
                      .call = call,
                      .place = &place,
                      .in_place = true,
                      .spares_contents = !truncates};
    return answer_result(files_act(files, &act));
}
