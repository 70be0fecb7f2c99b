/* From a descriptor back to a name. */
#include "broker/handlers/files/place.h"

#include <fcntl.h>
#include <string.h>

#include "broker/sandbox/caller/process.h"
#include "common/hash.h"
#include "common/inode.h"
#include "common/linux/plain_open.h"
#include "common/path.h"
#include "common/scope.h"

enum {
    CLIMB_MAX = 1 << 14,
    NEAR = 3,
    SPELLINGS = 2048,
};

static char *ask_kernel(int fd)
{
    char path[PATH_MAX];
    ssize_t length = process_read_descriptor_name(fd, path, sizeof path);
    if (length == (ssize_t)sizeof path)
        errno = ENAMETOOLONG;
    return length < 0 || length == (ssize_t)sizeof path ? NULL
                                                        : memory_copy_part(path, (size_t)length);
}

static bool is_named(int fd, const char *path)
{
    struct stat wanted;
    struct stat status;
    AUTO_FD int named = open_plainly(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    return named >= 0 && fstat(named, &status) == 0 && fstat(fd, &wanted) == 0 &&
           inode_same(&status, &wanted);
}

static char *find_name(int parent, int child)
{
    struct stat wanted;
    struct stat status;
    AUTO_FD int fd = openat(parent, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_DIR DIR *directory = fd < 0 || fstat(child, &wanted) != 0 ? NULL : fdopendir(fd);
    if (!directory)
        return NULL;
    scope_take_fd(&fd);
    for (const struct dirent *entry; (entry = readdir(directory));)
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
            !path_is_dots(entry->d_name) &&
            fstatat(parent, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            inode_same(&status, &wanted))
            return memory_copy(entry->d_name);
    errno = ENOENT;
    return NULL;
}

/* Work in a deep tree goes a step up or down at a time. A guess is checked, so it cannot be stale.
 */
static char *guess(int fd, const char *last)
{
    AUTO_FREE char *path = last ? memory_copy(last) : NULL;
    for (int steps = 0; path && steps < NEAR; steps++, scope_replace(&path, path_parent(path)))
        if (is_named(fd, path))
            return scope_take((void *)&path);
    return NULL;
}

/* The kernel reports no name longer than PATH_MAX, but directories go deeper than that. */
static char *climb(int fd, const char *last)
{
    AUTO_FREE char *tail = memory_copy("");
    AUTO_FD int current = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    for (int steps = 0; steps < CLIMB_MAX; steps++) {
        AUTO_FREE char *head = steps < NEAR ? guess(current, last) : NULL;
        if (head || (steps && (head = ask_kernel(current))))
            return steps ? path_join(head, tail + 1) : scope_take((void *)&head);
        AUTO_FD int parent = openat(current, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
        AUTO_FREE char *name = parent < 0 ? NULL : find_name(parent, current);
        if (!name)
            break;
        scope_replace(&tail, memory_format("/%s%s", name, tail));
        scope_replace_fd(&current, scope_take_fd(&parent));
    }
    return NULL;
}

static char *find_long_path(int fd)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static char *last;
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&mutex);
    char *path = climb(fd, last);
    if (path)
        scope_replace(&last, memory_copy(path));
    errno = ENAMETOOLONG;
    return path;
}

char *place_real_path(int fd)
{
    char *path = ask_kernel(fd);
    return path || errno != ENAMETOOLONG ? path : find_long_path(fd);
}

static struct {
    pthread_mutex_t lock;
    char *paths[SPELLINGS];
} spellings = {.lock = PTHREAD_MUTEX_INITIALIZER};

static char **spelling_of(const char *path)
{
    return &spellings.paths[hash_key(path, strlen(path)) % SPELLINGS];
}

void place_note_spelling(const char *real)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&spellings.lock);
    scope_replace(spelling_of(real), memory_copy(real));
}

bool place_is_spelt_so(const char *path)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&spellings.lock);
    const char *known = *spelling_of(path);
    return known && strcmp(known, path) == 0;
}

/* The kernel marks an unlinked file with a suffix that a living one could also have. */
bool place_strip_deleted(int fd, char *path)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(path);
    if (length < sizeof suffix || strcmp(path + length - (sizeof suffix - 1), suffix) != 0 ||
        is_named(fd, path))
        return false;
    path[length - (sizeof suffix - 1)] = '\0';
    return true;
}

int place_adopt(struct place *place, int fd)
{
    place->object = fd;
    if (fstat(fd, &place->status) != 0)
        return errno;
    place->path = place_real_path(fd);
    if (!place->path)
        return errno;
    place->exists = true;
    place->unlinked = place_strip_deleted(fd, place->path);
    place->anonymous = place->path[0] != '/' ||
                       (place->status.st_nlink == 0 && strncmp(place->path, "/memfd:", 7) == 0);
    return 0;
}
