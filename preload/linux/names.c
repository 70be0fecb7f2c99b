/* The real paths of open files, for a trace. Each function writes at most WIRE_STRING_MAX bytes and
 * no NUL, and returns their number, which is 0 if the kernel has no name to give. */
#include "preload/preload.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/path.h"

enum {
    REMEMBERED_NS = 10000000, /* a rename from outside the run can go unnoticed for this long */
    REMEMBERED_LENGTH = 512,  /* with a second page of data, every exec would map one more area */
};

/* The directory that a program is working its way through. */
static struct {
    atomic_bool busy;
    int fd;
    dev_t device;
    ino_t inode;
    uint32_t moves;
    uint64_t since;
    size_t length;
    char path[REMEMBERED_LENGTH];
} latest;

char *names_put_number(char *out, unsigned long number)
{
    char *end = out + 1;
    for (unsigned long rest = number; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > out; number /= 10)
        *--digit = (char)('0' + number % 10);
    return end;
}

size_t names_of_descriptor(char *out, int fd)
{
    if (fd == AT_FDCWD) {
        long size = RAW(getcwd, (long)out, WIRE_STRING_MAX);
        return size > 0 && out[0] == '/' ? (size_t)size - 1 : 0;
    }
    char link[40];
    char *end = names_put_number(stpcpy(link, "/proc/"), (unsigned long)RAW(gettid, 0));
    *names_put_number(stpcpy(end, "/fd/"), (unsigned)fd) = '\0';
    long length = RAW(readlinkat, AT_FDCWD, (long)link, (long)out, WIRE_STRING_MAX);
    return length > 0 && length < WIRE_STRING_MAX ? (size_t)length : 0;
}

/* Asking /proc costs more than the open itself, and a walk through a tree would ask for each file.
 */
static size_t name_of_directory(char *out, int fd, const struct ring_draft *draft)
{
    struct stat status = {0};
    if (fd == AT_FDCWD || RAW(fstat, fd, (long)&status) != 0 || atomic_exchange(&latest.busy, true))
        return names_of_descriptor(out, fd);
    uint32_t moves = draft->ring->moves;
    size_t length = latest.length;
    if (fd != latest.fd || length > sizeof latest.path || status.st_dev != latest.device ||
        status.st_ino != latest.inode || moves != latest.moves ||
        draft->record->stamp - latest.since > REMEMBERED_NS) {
        latest.fd = fd;
        latest.device = status.st_dev;
        latest.inode = status.st_ino;
        latest.moves = moves;
        latest.since = draft->record->stamp;
        length = latest.length = names_of_descriptor(out, fd);
        memcpy(latest.path, out, length > sizeof latest.path ? 0 : length);
    } else {
        memcpy(out, latest.path, length);
    }
    atomic_store_explicit(&latest.busy, false, memory_order_release);
    return length;
}

size_t names_of_entry(char *out, int directory, const char *name, const struct ring_draft *draft)
{
    size_t size = strcspn(name, "/");
    if (name[size] || path_is_dots(name))
        return 0;
    size_t length = name_of_directory(out, directory, draft);
    if (!length || length + size + 1 >= WIRE_STRING_MAX)
        return 0;
    if (length > 1)
        out[length++] = '/';
    memcpy(out + length, name, size);
    return length + size;
}
