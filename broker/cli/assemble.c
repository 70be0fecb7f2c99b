#include "broker/cli/assemble.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/path.h"
#include "common/scope.h"

/* A file with rules in it must not be passed over in silence. */
static bool check_marker(const char *path, struct failure *failure)
{
    char text[64] = "";
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text);
    if (size >= 0 && size < (ssize_t)sizeof text && strspn(text, "{} \t\r\n") == (size_t)size)
        return true;
    return failure_set(failure, "%s: policy files are not supported yet; give its rules as flags",
                       path);
}

static char *find_workspace(const char *start, struct failure *failure)
{
    AUTO_FREE char *directory = memory_copy(start);
    for (;; scope_replace(&directory, path_parent(directory))) {
        AUTO_FREE char *marker = path_join(directory, "postern.json");
        struct stat status;
        /* Anyone can leave a file in /tmp. */
        if (lstat(marker, &status) == 0 && stat(directory, &status) == 0 &&
            !(status.st_mode & S_ISVTX))
            return check_marker(marker, failure) ? scope_take((void *)&directory) : NULL;
        if (strcmp(directory, "/") == 0)
            return memory_copy(start);
    }
}

bool assemble_options(struct flags *flags, struct failure *failure)
{
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current)
        return failure_set(failure, "cannot find the current directory: %s", strerror(errno));
    char *workspace = find_workspace(current, failure);
    if (workspace)
        flags->run.workspace = options_keep(&flags->run, workspace);
    return workspace;
}
