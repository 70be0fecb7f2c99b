#include "common/buffer.h"

#include <stdarg.h>
#include <string.h>

#include "common/memory.h"
#include "common/scope.h"

enum {
    SPARE_BYTES = 256
};

void buffer_grow(struct buffer *buffer, size_t more)
{
    buffer->capacity = 2 * (buffer->length + more) + SPARE_BYTES;
    char *bytes = realloc(buffer->bytes, buffer->capacity);
    if (!bytes)
        abort();
    buffer->bytes = bytes;
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        abort();
    buffer_add_bytes(buffer, text, (size_t)length);
}

bool buffer_equals(const struct buffer *left, const struct buffer *right)
{
    return left->length == right->length &&
           (!left->length || memcmp(left->bytes, right->bytes, left->length) == 0);
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer->bytes ? buffer->bytes : memory_copy("");
    *buffer = (struct buffer){0};
    return text;
}

void buffer_release(struct buffer *buffer)
{
    scope_free(&buffer->bytes);
    *buffer = (struct buffer){0};
}
