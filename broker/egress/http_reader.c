#include "broker/egress/http_reader.h"

#include <event2/buffer.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"

static int refuse(struct http_reader *reader, const char *problem)
{
    reader->problem = problem;
    return -1;
}

/* Trailers are dropped. What is kept will be written out again, so it must stay on its line. */
static int collect(struct http_reader *reader, struct buffer *into, const char *bytes, size_t size)
{
    if (reader->has_head)
        return 0;
    if (memchr(bytes, '\0', size) || memchr(bytes, '\r', size) || memchr(bytes, '\n', size))
        return refuse(reader, "a control character in its head");
    buffer_add_bytes(into, bytes, size);
    return 0;
}

static int on_text(llhttp_t *parser, const char *bytes, size_t size)
{
    struct http_reader *reader = parser->data;
    return collect(reader, &reader->text, bytes, size);
}

static int on_name(llhttp_t *parser, const char *bytes, size_t size)
{
    struct http_reader *reader = parser->data;
    return collect(reader, &reader->name, bytes, size);
}

static int on_first_line(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    if (!reader->head.target)
        reader->head.target = buffer_take(&reader->text);
    return 0;
}

static int on_field(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    struct buffer *value = &reader->text;
    if (reader->has_head)
        return 0;
    if (reader->head.field_count == HTTP_FIELDS_MAX)
        return refuse(reader, "more than 128 header fields");
    if (!reader->name.length || strpbrk(reader->name.bytes, " \t"))
        return refuse(reader, "a space in a field's name");
    while (value->length && strchr(" \t", value->bytes[value->length - 1]))
        value->bytes[--value->length] = '\0';
    http_head_add(&reader->head, buffer_take(&reader->name), buffer_take(value));
    return 0;
}

/* Whatever a server further on might frame or route differently. */
static const char *ambiguity_in_request(const struct http_head *head)
{
    const char *coding = http_field(head, "Transfer-Encoding");
    if (coding && (strcasecmp(coding, "chunked") != 0 || !head->minor_version ||
                   http_field_count(head, "Transfer-Encoding") > 1))
        return "a transfer coding other than HTTP/1.1's chunked";
    if (http_field_count(head, "Host") > 1)
        return "more than one Host";
    if (http_head_lists(head, "Connection", "Host") ||
        http_head_lists(head, "Connection", "Content-Length") ||
        http_head_lists(head, "Connection", "Transfer-Encoding"))
        return "a Connection field that would remove its Host or its length";
    return strpbrk(head->target, " \t\f") ? "a space in its target" : NULL;
}

static enum http_framing framing_of(const struct http_reader *reader)
{
    const llhttp_t *parser = &reader->parser;
    int status = reader->head.status;
    if (parser->type == HTTP_RESPONSE
            ? reader->bodiless || status < 200 || status == 204 || status == 304
            : parser->method == HTTP_CONNECT)
        return FRAMING_NONE;
    if (parser->flags & F_CHUNKED)
        return FRAMING_CHUNKS;
    if (parser->flags & F_CONTENT_LENGTH)
        return FRAMING_LENGTH;
    return parser->type == HTTP_RESPONSE ? FRAMING_CLOSE : FRAMING_NONE;
}

static int on_head(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    struct http_head *head = &reader->head;
    bool request = parser->type != HTTP_RESPONSE;
    on_first_line(parser);
    head->method = request ? llhttp_method_name((llhttp_method_t)parser->method) : NULL;
    head->status = parser->status_code;
    head->minor_version = parser->http_minor;
    head->upgrade = parser->upgrade;
    if (parser->http_major != 1)
        return refuse(reader, "a version other than HTTP/1.0 or HTTP/1.1");
    if (!request && head->status < 100)
        return refuse(reader, "no such status");
    if (request && (reader->problem = ambiguity_in_request(head)))
        return -1;
    if (parser->flags & F_CONTENT_LENGTH) {
        char length[24];
        (void)snprintf(length, sizeof length, "%llu", (unsigned long long)parser->content_length);
        http_set_field(head, "Content-Length", length);
    }
    reader->framing = framing_of(reader);
    reader->has_head = true;
    return reader->framing == FRAMING_NONE; /* 1 tells llhttp that no body follows */
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    struct http_reader *reader = parser->data;
    return evbuffer_add(reader->body, bytes, size);
}

static int on_complete(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    reader->complete = true;
    reader->keeps_alive = llhttp_should_keep_alive(parser);
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_url = on_text,
    .on_url_complete = on_first_line,
    .on_status = on_text,
    .on_status_complete = on_first_line,
    .on_header_field = on_name,
    .on_header_value = on_text,
    .on_header_value_complete = on_field,
    .on_headers_complete = on_head,
    .on_body = on_body,
    .on_message_complete = on_complete,
};

void http_reader_clear(struct http_reader *reader)
{
    http_head_clear(&reader->head);
    buffer_release(&reader->name);
    buffer_release(&reader->text);
    if (reader->body)
        evbuffer_free(reader->body);
    *reader = (struct http_reader){0};
}

void http_reader_begin(struct http_reader *reader, llhttp_type_t type)
{
    http_reader_clear(reader);
    llhttp_init(&reader->parser, type, &callbacks);
    reader->parser.data = reader;
    reader->body = evbuffer_new();
    if (!reader->body)
        reader->problem = "no memory to read it";
}

static void read_piece(struct http_reader *reader, struct evbuffer *input)
{
    size_t size = evbuffer_get_contiguous_space(input);
    if (!size)
        size = 1;
    if (!reader->has_head && size > HTTP_HEAD_MAX - reader->head_size)
        size = HTTP_HEAD_MAX - reader->head_size;
    const char *bytes = (const char *)evbuffer_pullup(input, (ev_ssize_t)size);
    llhttp_errno_t error = llhttp_execute(&reader->parser, bytes, size);
    if (reader->complete)
        size = (size_t)(llhttp_get_error_pos(&reader->parser) - bytes);
    else if (error != HPE_OK && !reader->problem)
        reader->problem = llhttp_get_error_reason(&reader->parser);
    evbuffer_drain(input, size);
    reader->head_size += size;
    if (!reader->has_head && !reader->problem && reader->head_size == HTTP_HEAD_MAX)
        reader->problem = "a head of more than 32 KiB";
}

void http_reader_read(struct http_reader *reader, struct http_side *side)
{
    while (!reader->complete && !reader->problem && evbuffer_get_length(side->input))
        read_piece(reader, side->input);
    if (!side->ended || reader->complete || reader->problem)
        return;
    if (reader->has_head && reader->framing == FRAMING_CLOSE)
        reader->complete = true;
    else
        reader->problem = "the connection was closed before its end";
}
