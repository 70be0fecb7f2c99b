#include "broker/record/sink.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "common/scope.h"

enum {
    BATCH_BYTES = 8 * 1024 /* sealed and written before a caller that is polling gives up */
};

static bool await_room(struct sink *sink)
{
    struct pollfd watch = {.fd = sink->fd, .events = POLLOUT};
    sink->stalled = TEMP_FAILURE_RETRY(poll(&watch, 1, sink->stalled ? 0 : sink->patience_ms)) <= 0;
    return !sink->stalled;
}

/* Returns how much was written, and sets `error` if that is not all. */
static size_t write_bytes(struct sink *sink, const char *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        if (sink->stream && !await_room(sink)) {
            sink->error = ETIMEDOUT;
            break;
        }
        ssize_t written = write(sink->fd, bytes + done, size - done);
        if (written > 0) {
            done += (size_t)written;
            sink->torn = bytes[done - 1] != '\n';
        } else if (written == 0 || (errno != EINTR && !(errno == EAGAIN && sink->stream))) {
            sink->error = written ? errno : EIO;
            break;
        }
    }
    return done;
}

/* A pipe keeps a write in one piece only up to PIPE_BUF, and others may be writing to it too. */
static size_t next_batch(const struct sink *sink, const char *lines, size_t size)
{
    if (!sink->stream || size <= PIPE_BUF)
        return size;
    const char *end = memrchr(lines, '\n', PIPE_BUF);
    if (!end)
        end = memchr(lines, '\n', size);
    return (size_t)(end - lines) + 1;
}

static size_t write_lines(struct sink *sink, const struct buffer *all)
{
    if (sink->torn && !write_bytes(sink, "\n", 1))
        return 0;
    size_t done = 0;
    while (done < all->length) {
        const char *lines = all->bytes + done;
        size_t batch = next_batch(sink, lines, all->length - done);
        size_t written = write_bytes(sink, lines, batch);
        done += written;
        if (written < batch)
            break;
    }
    return done;
}

/* A failed write can raise a fatal signal in this thread. Ignoring it instead would be inherited by
 * the command. */
static size_t write_lines_unsignalled(struct sink *sink, const struct buffer *all)
{
    sigset_t fatal;
    sigset_t before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    size_t done = write_lines(sink, all);
    if (done < all->length)
        (void)sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return done;
}

/* Returns how much was written. */
static size_t write_or_lose(struct sink *sink, const struct buffer *lines)
{
    size_t done = sink->fd < 0 ? 0 : write_lines_unsignalled(sink, lines);
    sink->size -= lines->length - done;
    for (size_t i = done; i < lines->length; i++)
        sink->lost += lines->bytes[i] == '\n';
    return done;
}

static void seal_pending(struct sink *sink)
{
    const char *end = sink->pending.bytes + sink->pending.length;
    sink->followed = sink->head;
    sink->sealed.length = 0;
    for (const char *line = sink->pending.bytes; line < end;) {
        size_t length = strcspn(line, "\n");
        chain_add(&sink->sealed, line, length, &sink->head);
        line += length + 1;
    }
}

static void write_chained(struct sink *sink)
{
    if (sink->shared) {
        tail_lock(&sink->tail, sink->patience_ms);
        tail_catch_up(&sink->tail, &sink->head, &sink->torn);
    }
    seal_pending(sink);
    size_t done = write_or_lose(sink, &sink->sealed);
    if (done < sink->sealed.length && !chain_find_last(sink->sealed.bytes, done, &sink->head))
        sink->head = sink->followed;
    if (sink->shared) {
        tail_note(&sink->tail, sink->fd, sink->sealed.bytes, done);
        tail_unlock(&sink->tail);
    }
}

void sink_flush(struct sink *sink)
{
    if (!sink->pending.length)
        return;
    if (sink->chained)
        write_chained(sink);
    else
        write_or_lose(sink, &sink->pending);
    sink->pending.length = 0;
}

void sink_chain(struct sink *sink, int reader)
{
    sink->chained = true;
    sink->head = chain_origin();
    sink->shared = reader >= 0;
    sink->tail = (struct tail){.fd = reader, .turn = -1};
}

void sink_add(struct sink *sink, const struct buffer *line)
{
    buffer_add_bytes(&sink->pending, line->bytes, line->length);
    sink->size += line->length + (sink->chained ? CHAIN_SEAL_BYTES : 0);
    if (sink->pending.length >= BATCH_BYTES)
        sink_flush(sink);
}

void sink_close(struct sink *sink)
{
    if (sink->shared) {
        scope_close(&sink->tail.fd);
        scope_close(&sink->tail.turn);
    }
    scope_close(&sink->fd);
    buffer_release(&sink->pending);
    buffer_release(&sink->sealed);
}
