/* Changing a file that exists: truncate, chmod, chown, utimes, extended attributes. Landlock covers
 * none but the first, so these never proceed. */
#include "broker/files/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/xattr.h>

#include "broker/caller/process.h"
#include "common/scope.h"

static long change_times(const struct request *request, int object)
{
    struct timespec times[2];
    if (request->data)
        memcpy(times, request->data, sizeof times);
    return utimensat(object, "", request->data ? times : NULL, AT_EMPTY_PATH);
}

static long change_size(void *argument)
{
    const struct act *act = argument;
    char path[DESCRIPTOR_PATH_SIZE];
    return truncate(process_descriptor_path(act->place->object, path), act->request->number[0]);
}

static long change_attributes(const struct request *request, int object)
{
    char path[DESCRIPTOR_PATH_SIZE];
    process_descriptor_path(object, path);
    switch (request->call) {
    case CALL_CHMOD:
        /* A descriptor that only pins its file cannot be used so. */
        return !request->target[0].path && !request->trapped ? fchmod(object, request->mode)
                                                             : chmod(path, request->mode);
    case CALL_CHOWN:
        return fchownat(object, "", (uid_t)request->number[0], (gid_t)request->number[1],
                        AT_EMPTY_PATH);
    case CALL_UTIMES:
        return change_times(request, object);
    case CALL_SETXATTR:
        return setxattr(path, request->name, request->data, request->size, (int)request->number[0]);
    default:
        return removexattr(path, request->name);
    }
}

static bool exceeds_limit(const struct request *request, const struct place *place)
{
    struct rlimit limit;
    return request->number[0] > place->status.st_size &&
           prlimit(caller_identity(request->caller)->pid, RLIMIT_FSIZE, NULL, &limit) == 0 &&
           (rlim_t)request->number[0] > limit.rlim_cur;
}

static int error_for_object(const struct request *request, const struct place *place)
{
    mode_t mode = place->status.st_mode;
    if (!place->exists)
        return ENOENT;
    if (!request->target[0].path && !request->trapped && (fcntl(place->object, F_GETFL) & O_PATH))
        return EBADF;
    if (request->call == CALL_TRUNCATE && !S_ISREG(mode))
        return S_ISDIR(mode) ? EISDIR : EINVAL;
    if (request->call == CALL_TRUNCATE && exceeds_limit(request, place))
        return EFBIG;
    return request->call == CALL_CHMOD && S_ISLNK(mode) ? EOPNOTSUPP : 0;
}

static int permit(struct files *files, const struct request *request, const struct place *place)
{
    bool truncates = request->call == CALL_TRUNCATE;
    if (truncates && (place->held_access & W_OK))
        return 0;
    if (place->anonymous)
        return truncates ? EACCES : 0;
    /* Setting the times to now takes only write access. */
    bool touches = request->call == CALL_UTIMES && !request->data && !place->unlinked;
    int error = files_permit(files, request->caller, place, OP_WRITE,
                             truncates || touches ? CHANGE_CONTENT : CHANGE_METADATA);
    if (!error && request->call == CALL_CHMOD && !S_ISDIR(place->status.st_mode))
        error = files_permit_mode(files, request, place);
    return error;
}

struct answer files_change(struct files *files, const struct request *request)
{
    if (request->flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return answer_errno(EINVAL);
    AUTO_PLACE struct place place = PLACE_INIT;
    AUTO_RWLOCK pthread_rwlock_t *lock = scope_lock_shared(&files->names);
    int error =
        place_resolve(request->caller, &request->target[0], place_how(request->flags), &place);
    if (error || (error = error_for_object(request, &place)) ||
        (error = permit(files, request, &place)))
        return answer_errno(error);
    scope_unlock_rw(&lock);
    if (request->call != CALL_TRUNCATE)
        return answer_result(change_attributes(request, place.object));
    error = files_drop_set_id(&place);
    struct act act = {.call = change_size, .request = request, .place = &place, .in_place = true};
    return error ? answer_errno(error) : answer_result(files_act(files, &act));
}
