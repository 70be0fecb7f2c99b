/* Removing a tree that a hostile program may have built: any depth, any modes. */
#include "broker/handlers/files/remove.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "broker/sandbox/caller/process.h"
#include "common/memory.h"
#include "common/path.h"
#include "common/scope.h"

enum {
    DEPTH_MAX = 16 /* descriptors may be scarce */
};

struct removal {
    int top;
    unsigned long hoisted;
};

static int open_to_empty(int parent, const char *name)
{
    char path[DESCRIPTOR_PATH_SIZE];
    AUTO_FD int pin = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (pin < 0)
        return -1;
    chmod(process_descriptor_path(pin, path), 0700);
    return openat(pin, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Returns whether it got anywhere. What lies too deep is moved to the top, for the next pass. */
static bool empty_directory(struct removal *removal, int parent, const char *name, unsigned depth)
{
    AUTO_FD int fd = open_to_empty(parent, name);
    if (fd >= 0 && depth == DEPTH_MAX) {
        AUTO_FREE char *hoisted = memory_format(".deep%lu", removal->hoisted++);
        return renameat(parent, name, removal->top, hoisted) == 0 || errno == ENOTEMPTY;
    }
    AUTO_DIR DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory)
        return false;
    int self = scope_take_fd(&fd);
    bool progress = false;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (path_is_dots(entry->d_name))
            continue;
        if (unlinkat(self, entry->d_name, entry->d_type == DT_DIR ? AT_REMOVEDIR : 0) == 0) {
            progress = true;
            continue;
        }
        progress |= empty_directory(removal, self, entry->d_name, depth + 1);
        progress |= unlinkat(self, entry->d_name, AT_REMOVEDIR) == 0;
    }
    return progress;
}

void remove_tree(int parent, const char *name)
{
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0)
        return;
    AUTO_FD int top = open_to_empty(parent, name);
    struct removal removal = {.top = top};
    while (top >= 0 && empty_directory(&removal, parent, name, 0) &&
           unlinkat(parent, name, AT_REMOVEDIR) != 0)
        continue;
}
