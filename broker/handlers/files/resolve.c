/* Resolving a path as its caller would.
 *
 * The kernel walks every stretch that has no symlink. Symlinks are followed here, one by one, since
 * /proc/self must mean the caller and not the broker, and since the links under /proc/PID would
 * lead the broker to whatever that process has open.
 */
#include "broker/handlers/files/place.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "broker/sandbox/caller/process.h"
#include "common/inode.h"
#include "common/linux/plain_open.h"
#include "common/path.h"
#include "common/scope.h"

enum {
    FINISHED = -1, /* from a step: the place is complete */
};

struct walk {
    struct caller *caller;
    struct place *place;
    int how;
    int start; /* borrowed; where the walk stands until `directory` is open */
    int directory;
    char *spelling; /* of `directory`, if it was opened by its whole path, through no symlink */
    char *pending;
    const char *cursor;
    bool link_ahead;
    unsigned links;
};

void place_clear(struct place *place)
{
    if (!place->parent_is_borrowed)
        scope_close(&place->parent);
    if (!place->object_is_borrowed)
        scope_close(&place->object);
    scope_free((void *)&place->path);
    strings_clear(&place->aliases);
}

int place_how(int at_flags)
{
    return (at_flags & AT_SYMLINK_NOFOLLOW ? RESOLVE_NOFOLLOW : RESOLVE_FOLLOW) |
           (at_flags & AT_EMPTY_PATH ? RESOLVE_EMPTY : 0);
}

static void walk_clear(struct walk *walk)
{
    scope_close(&walk->directory);
    free(walk->spelling);
    free(walk->pending);
}

static int here(const struct walk *walk)
{
    return walk->directory < 0 ? walk->start : walk->directory;
}

static int open_plain_directory(int start, const char *path)
{
    return open_resolving(start, path[0] ? path : ".", O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
}

/* Moves to the last component's directory if no symlink is on the way, else to the first's. */
static int skip_plain_directories(struct walk *walk)
{
    if (walk->how & RESOLVE_ROOTED) {
        if (walk->cursor[0] == '/')
            scope_close(&walk->directory);
        walk->link_ahead = true;
        return 0;
    }
    const char *last = path_last_component(walk->cursor).text;
    int start = here(walk);
    if (last == walk->cursor && start >= 0)
        return 0;
    size_t length = (size_t)(last - walk->cursor);
    AUTO_FREE char *prefix = memory_copy_part(walk->cursor, length > 1 ? length - 1 : length);
    int fd = open_plain_directory(start, prefix);
    walk->link_ahead = fd < 0 && (errno == ELOOP || errno == ENAMETOOLONG);
    if (walk->link_ahead)
        fd = open_plain_directory(start, walk->cursor[0] == '/' ? "/" : ".");
    else
        walk->cursor = last;
    if (!walk->link_ahead && prefix[0] == '/')
        walk->spelling = scope_take((void *)&prefix);
    if (fd < 0)
        return errno;
    scope_replace_fd(&walk->directory, fd);
    return 0;
}

static bool is_on_procfs(int fd, const struct stat *status)
{
    struct statfs system;
    if (major(status->st_dev) != 0)
        return false;
    /* A 9p server may refuse to be asked through a symlink. procfs never does. */
    return fstatfs(fd, &system) == 0 ? system.f_type == PROC_SUPER_MAGIC : errno != ELOOP;
}

/* Whose entry a path on a proc file system is: 0 for nobody's, -1 if that cannot be told. */
static pid_t process_of(const char *path)
{
    if (!path_within(path, "/proc"))
        return -1;
    return path[5] ? (pid_t)strtol(path + 6, NULL, 10) : 0;
}

static int check_process(struct place *place, const char *path)
{
    pid_t pid = process_of(path);
    place->other_process = pid < 0 || (pid > 0 && !process_is_descendant(pid));
    return place->other_process ? EACCES : 0;
}

/* N could have been replaced since it was pinned, so its flags count only for the same file. */
static int held_access(const char *directory, const char *name, int pinned)
{
    struct descriptor_info theirs;
    struct descriptor_info ours;
    if (strcmp(path_last(directory), "fd") != 0 ||
        !process_read_descriptor(process_of(directory), (int)strtol(name, NULL, 10), &theirs) ||
        !process_read_descriptor(getpid(), pinned, &ours) || theirs.mount != ours.mount ||
        theirs.inode != ours.inode || (theirs.flags & O_PATH))
        return 0;
    static const int by_mode[] = {R_OK, W_OK, R_OK | W_OK, 0};
    return by_mode[theirs.flags & 3];
}

/* cwd, exe, fd/N and their like lead to an open file, not to a name. */
static int follow_process_link(struct walk *walk, const char *directory, const char *name)
{
    struct place *place = walk->place;
    if (check_process(place, directory)) {
        place->path = path_join(directory, name);
        return EACCES;
    }
    int fd = openat(here(walk), name, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return errno;
    if (walk->cursor[0]) {
        scope_replace_fd(&walk->directory, fd);
        scope_replace(&walk->pending, memory_format(".%s", walk->cursor));
        walk->cursor = walk->pending;
        return 0;
    }
    place->held_access = held_access(directory, name, fd);
    int error = place_adopt(place, fd);
    return error ? error : FINISHED;
}

static char *read_link(const struct walk *walk, int link, const char *name, bool on_procfs)
{
    if (on_procfs && strcmp(name, "self") == 0)
        return memory_format("%d", caller_identity(walk->caller)->pid);
    if (on_procfs && strcmp(name, "thread-self") == 0)
        return memory_format("%d/task/%d", caller_identity(walk->caller)->pid,
                             caller_thread(walk->caller));
    char target[PATH_MAX];
    ssize_t length = readlinkat(link, "", target, sizeof target);
    return length < 0 ? NULL : memory_copy_part(target, (size_t)length);
}

/* fs.protected_symlinks: the kernel may refuse to follow someone else's link in /tmp. */
static bool kernel_refuses_link(const struct walk *walk, const char *name, const struct stat *link)
{
    struct stat status;
    return link->st_uid != geteuid() && fstat(here(walk), &status) == 0 &&
           (status.st_mode & S_ISVTX) && fstatat(here(walk), name, &status, 0) != 0 &&
           errno == EACCES;
}

static int follow_link(struct walk *walk, int link, const char *name, const struct stat *status)
{
    if (++walk->links > SYMLINKS_MAX)
        return ELOOP;
    if (kernel_refuses_link(walk, name, status))
        return EACCES;
    walk->link_ahead = false;
    walk->place->through_links = true;
    AUTO_FREE char *directory = place_real_path(here(walk));
    if (!directory)
        return errno;
    bool on_procfs = is_on_procfs(link, status);
    if (on_procfs && process_of(directory) != 0)
        return follow_process_link(walk, directory, name);

    AUTO_FREE char *target = read_link(walk, link, name, on_procfs);
    if (!target)
        return errno;
    AUTO_FREE char *alias = path_join(directory, name);
    strings_add(&walk->place->aliases, memory_format("%s%s", alias, walk->cursor));
    scope_replace(&walk->pending, memory_format("%s%s", target, walk->cursor));
    walk->cursor = walk->pending;
    return 0;
}

static int name_place(struct walk *walk, const char *name)
{
    struct place *place = walk->place;
    place->dots = path_is_dots(name);
    stpcpy(stpcpy(place->name, name), place->trailing_slash ? "/" : "");
    place->parent_is_borrowed = walk->directory < 0;
    place->parent = here(walk);
    walk->directory = -1;

    bool by_object = place->dots && place->object >= 0;
    if (!by_object && walk->spelling && place_is_spelt_so(walk->spelling)) {
        place->path = path_join(walk->spelling, name);
        return FINISHED;
    }
    AUTO_FREE char *base = place_real_path(by_object ? place->object : place->parent);
    if (!base)
        return errno;
    if (place_strip_deleted(by_object ? place->object : place->parent, base) && !by_object)
        return ENOENT;
    if (walk->spelling)
        place_note_spelling(base);
    place->path = by_object ? scope_take((void *)&base) : path_join(base, name);
    return FINISHED;
}

static int finish_at_entry(struct walk *walk, const char *name)
{
    struct place *place = walk->place;
    place->exists = fstatat(here(walk), name, &place->status, AT_SYMLINK_NOFOLLOW) == 0;
    return place->exists || errno == ENOENT ? name_place(walk, name) : errno;
}

static bool stands_at_start(const struct walk *walk)
{
    struct stat start;
    struct stat status;
    return fstat(walk->start, &start) != 0 || fstat(here(walk), &status) != 0 ||
           inode_same(&start, &status);
}

static int step(struct walk *walk)
{
    scope_free((void *)&walk->spelling);
    int error = walk->link_ahead ? 0 : skip_plain_directories(walk);
    if (error)
        return error;
    struct component component;
    char name[NAME_MAX + 1] = ".";
    if (path_next(&walk->cursor, &component) && component.length > NAME_MAX)
        return ENAMETOOLONG;
    if (component.length)
        *(char *)mempcpy(name, component.text, component.length) = '\0';
    if ((walk->how & RESOLVE_ROOTED) && strcmp(name, "..") == 0 && stands_at_start(walk))
        name[1] = '\0';
    bool last = !walk->cursor[strspn(walk->cursor, "/")];
    walk->place->trailing_slash |= last && walk->cursor[0] == '/';
    if (last && (walk->how & RESOLVE_ENTRY))
        return finish_at_entry(walk, name);

    struct stat status;
    AUTO_FD int fd = openat(here(walk), name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) != 0)
        return last && errno == ENOENT ? name_place(walk, name) : errno;
    if (S_ISLNK(status.st_mode) && (walk->cursor[0] || (walk->how & RESOLVE_FOLLOW)))
        return follow_link(walk, fd, name, &status);
    if (walk->cursor[0] && !S_ISDIR(status.st_mode))
        return ENOTDIR;
    if (!last) {
        scope_replace_fd(&walk->directory, scope_take_fd(&fd));
        return 0;
    }
    walk->place->object = scope_take_fd(&fd);
    walk->place->status = status;
    walk->place->exists = true;
    return name_place(walk, name);
}

static int walk_path(struct caller *caller, const struct target *target, int how,
                     struct place *place)
{
    __attribute__((cleanup(walk_clear))) struct walk walk = {
        .caller = caller,
        .place = place,
        .how = how,
        .start = target->fd,
        .directory = -1,
        .cursor = target->path,
    };
    int outcome = 0;
    while (outcome == 0)
        outcome = step(&walk);
    return outcome == FINISHED ? 0 : outcome;
}

int place_resolve(struct caller *caller, const struct target *target, int how, struct place *place)
{
    int error;
    place->object_is_borrowed = !target->path || (!target->path[0] && (how & RESOLVE_EMPTY));
    if (place->object_is_borrowed)
        error = place_adopt(place, target->fd);
    else
        error = target->path[0] ? walk_path(caller, target, how, place) : ENOENT;
    if (error || place->object < 0 || !is_on_procfs(place->object, &place->status))
        return error;
    error = check_process(place, place->path);
    place->own_process = !error && process_of(place->path) > 0;
    return error;
}
