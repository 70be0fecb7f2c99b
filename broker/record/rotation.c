#include "broker/record/rotation.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "broker/record/store.h"
#include "common/scope.h"

static int open_part(const struct rotation *rotation, unsigned part, int flags)
{
    AUTO_FREE char *log = store_path(rotation->state, rotation->id);
    AUTO_FREE char *path = store_part_path(log, part);
    return open(path, O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
}

void rotation_prepare(struct rotation *rotation, const struct sink *sink)
{
    if (rotation->next < 0 && sink->fd >= 0 && rotation->part + 1 < STORE_PARTS_MAX &&
        sink->size - rotation->began >= STORE_BIG_BYTES)
        rotation->next = open_part(rotation, rotation->part + 1, O_CREAT | O_EXCL);
}

static void advance(struct rotation *rotation, struct sink *sink)
{
    sink_flush(sink);
    if (!rotation->part++)
        rotation->first = scope_take_fd(&sink->fd);
    scope_replace_fd(&sink->fd, scope_take_fd(&rotation->next));
    sink->torn = false;
    rotation->began = sink->size;
}

void rotation_add(struct rotation *rotation, struct sink *sink, const struct buffer *line)
{
    if (rotation->next >= 0 &&
        sink->size - rotation->began + line->length + CHAIN_SEAL_BYTES > STORE_PART_BYTES)
        advance(rotation, sink);
    sink_add(sink, line);
}

void rotation_take_over(struct rotation *rotation, struct sink *sink)
{
    sink_flush(sink);
    for (struct stat status;; advance(rotation, sink)) {
        scope_replace_fd(&rotation->next, open_part(rotation, rotation->part + 1, 0));
        if (rotation->next < 0 || fstat(rotation->next, &status) != 0 || !status.st_size)
            break;
    }
    tail_catch_up(&(struct tail){.fd = sink->fd}, &sink->head, &sink->torn);
}

void rotation_finish(struct rotation *rotation)
{
    if (rotation->next < 0)
        return;
    AUTO_FREE char *log = store_path(rotation->state, rotation->id);
    AUTO_FREE char *path = store_part_path(log, rotation->part + 1);
    (void)unlink(path);
    scope_close(&rotation->next);
}

void rotation_close(struct rotation *rotation)
{
    scope_close(&rotation->first);
    scope_close(&rotation->next);
}
