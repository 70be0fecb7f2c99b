#include "common/platform.h"

#include <libproc.h>

#include "common/memory.h"

const struct platform platform = {
    .backstop = "seatbelt",
    .preload = "libpostern-preload.dylib",
    .preload_variable = "DYLD_INSERT_LIBRARIES",
    .descriptors = "/dev/fd",
};

char *platform_program(void)
{
    char path[PROC_PIDPATHINFO_MAXSIZE];
    return proc_pidpath(getpid(), path, sizeof path) > 0 ? realpath(path, NULL) : NULL;
}

/* dyld would look for a bare name in the current directory, which a run can write. */
char *platform_library(const char *name, int version)
{
    return memory_format("@rpath/%s.%d.dylib", name, version);
}
