#include "broker/jobs/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>

#include "broker/jobs/stored.h"
#include "common/scope.h"

bool job_relay_open(struct job_relay *relay, struct job_writer *writer, struct failure *failure)
{
    int ends[2] = {-1, -1};
    *relay = (struct job_relay){.writer = writer, .wake = {-1, -1}};
    AUTO_FD int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    bool made = nothing >= 0 && pipe2(relay->wake, O_CLOEXEC) == 0 && pipe2(ends, O_CLOEXEC) == 0;
    relay->source = ends[0];
    AUTO_FD int sink = ends[1];
    if (!made || dup2(nothing, STDIN_FILENO) < 0 || dup2(sink, STDOUT_FILENO) < 0 ||
        dup2(sink, STDERR_FILENO) < 0)
        return failure_set(failure, "cannot collect the run's output: %s", strerror(errno));
    return true;
}

/* A full disk costs output, but does not hold the command up. */
static ssize_t carry(struct job_relay *relay)
{
    char chunk[65536];
    ssize_t size = read(relay->source, chunk, sizeof chunk);
    int file = relay->writer->output;
    off_t before = lseek(file, 0, SEEK_CUR);
    if (size > 0 && !stored_write(file, chunk, (size_t)size))
        relay->writer->lost_bytes += (uint64_t)(size - (lseek(file, 0, SEEK_CUR) - before));
    return size;
}

static void *carry_until_woken(void *argument)
{
    struct job_relay *relay = argument;
    for (;;) {
        struct pollfd watched[] = {{relay->wake[0], POLLIN, 0}, {relay->source, POLLIN, 0}};
        poll(watched, COUNT_OF(watched), -1);
        if (watched[0].revents || (watched[1].revents && carry(relay) == 0))
            return NULL;
    }
}

bool job_relay_begin(struct job_relay *relay)
{
    errno = pthread_create(&relay->thread, NULL, carry_until_woken, relay);
    relay->running = !errno;
    return relay->running;
}

/* The end of the pipe is not awaited: the command may have sent it to a server that lives on. */
void job_relay_finish(struct job_relay *relay)
{
    scope_close(&relay->wake[1]);
    if (relay->running)
        pthread_join(relay->thread, NULL);
    int left = 0;
    if (relay->writer->output >= 0)
        ioctl(relay->source, FIONREAD, &left);
    for (ssize_t size; left > 0 && (size = carry(relay)) > 0;)
        left -= (int)size;
    scope_close(&relay->wake[0]);
    scope_close(&relay->source);
}
