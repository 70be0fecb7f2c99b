/* A string that grows. A zeroed buffer is empty. */
#ifndef POSTERN_BUFFER_H
#define POSTERN_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define AUTO_BUFFER __attribute__((cleanup(buffer_release)))

struct buffer {
    char *bytes; /* NUL-terminated once anything has been added */
    size_t length;
    size_t capacity;
};

/* Makes room for that many more bytes, and a NUL. */
void buffer_grow(struct buffer *buffer, size_t more);

static inline void buffer_add_bytes(struct buffer *buffer, const char *bytes, size_t length)
{
    if (!buffer->bytes || buffer->length + length >= buffer->capacity)
        buffer_grow(buffer, length);
    memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
}

static inline void buffer_add(struct buffer *buffer, const char *text)
{
    buffer_add_bytes(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool buffer_equals(const struct buffer *left, const struct buffer *right);
/* Hands over the string, never NULL, and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);
void buffer_release(struct buffer *buffer);

#endif
