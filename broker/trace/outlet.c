#include "broker/trace/parts.h"

#include <poll.h>
#include <stdio_ext.h>

#include "common/scope.h"

enum {
    BUFFER_SIZE = 1 << 16
};

/* A descriptor that is shared with the command may have been made non-blocking. After a failure,
 * nothing more is written, so that the file has no hole in it. */
static ssize_t write_all(void *cookie, const char *bytes, size_t size)
{
    struct outlet *outlet = cookie;
    for (size_t done = 0; done < size && !outlet->error;) {
        ssize_t written = write(outlet->output->fd, bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = outlet->output->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            outlet->error = errno;
    }
    return (ssize_t)size;
}

/* The file keeps its old contents until the command is certain to start. */
void outlet_begin(struct outlet *outlet, const struct trace_run *run)
{
    const struct trace_output *output = outlet->output;
    if (output->path && ftruncate(output->fd, 0) != 0)
        outlet->error = errno;
    outlet->buffer = memory_new(BUFFER_SIZE);
    outlet->file = fopencookie(outlet, "w", (cookie_io_functions_t){.write = write_all});
    if (!outlet->file || setvbuf(outlet->file, outlet->buffer, _IOFBF, BUFFER_SIZE) != 0)
        abort();
    __fsetlocking(outlet->file, FSETLOCKING_BYCALLER);
    outlet->state = output->view->begin(outlet->file, run, output->settings);
}

void outlet_end(struct outlet *outlet, const struct trace_ending *ending)
{
    outlet->output->view->end(outlet->state, ending);
    (void)fclose(outlet->file);
    free(outlet->buffer);
    if (close(outlet->output->fd) != 0 && !outlet->error)
        outlet->error = errno;
}
