#include "broker/egress/http_reader.h"

#include <event2/buffer.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

/* How far one message has got. */
enum stage {
    STAGE_READING,
    STAGE_OFFERED, /* the owner has its head */
    STAGE_SENDING,
    STAGE_SENT
};

struct http_exchange {
    struct http_reader request;
    struct http_reader reply;
    enum stage request_stage;
    enum stage reply_stage;
    bool finished;
    bool skipping;
    bool reusable;

    enum http_framing reply_framing; /* as the client gets it */
    http_filter *filter;
    void *filter_context;
    struct evbuffer *filtered;
};

static void begin_reply(struct http_exchange *exchange)
{
    const char *method = exchange->request.head.method;
    http_reader_begin(&exchange->reply, HTTP_RESPONSE);
    exchange->reply.bodiless = method && strcmp(method, "HEAD") == 0;
    exchange->reply_stage = STAGE_READING;
    exchange->filter = NULL;
}

static void begin(struct http_exchange *exchange)
{
    http_reader_begin(&exchange->request, HTTP_REQUEST);
    exchange->request_stage = exchange->reply_stage = STAGE_READING;
    exchange->finished = exchange->skipping = false;
}

struct http_exchange *http_exchange_new(void)
{
    struct http_exchange *exchange = memory_new(sizeof *exchange);
    exchange->filtered = evbuffer_new();
    if (!exchange->filtered)
        abort();
    begin(exchange);
    return exchange;
}

void http_exchange_free(struct http_exchange *exchange)
{
    if (!exchange)
        return;
    http_reader_clear(&exchange->request);
    http_reader_clear(&exchange->reply);
    evbuffer_free(exchange->filtered);
    free(exchange);
}

struct http_head *http_request(struct http_exchange *exchange)
{
    return &exchange->request.head;
}

struct http_head *http_reply(struct http_exchange *exchange)
{
    return &exchange->reply.head;
}

const char *http_problem(const struct http_exchange *exchange)
{
    return exchange->request.problem ? exchange->request.problem : exchange->reply.problem;
}

bool http_request_is_too_large(const struct http_exchange *exchange)
{
    const struct http_reader *request = &exchange->request;
    return !request->has_head &&
           (request->head_size >= HTTP_HEAD_MAX || request->head.field_count == HTTP_FIELDS_MAX);
}

void http_skip_request(struct http_exchange *exchange)
{
    exchange->skipping = true;
}

bool http_reply_has_begun(const struct http_exchange *exchange)
{
    return !exchange->finished && (exchange->skipping || exchange->reply_stage >= STAGE_SENDING);
}

bool http_wants_only_head(const struct http_exchange *exchange)
{
    return exchange && !exchange->finished && exchange->request.parser.method == HTTP_HEAD;
}

bool http_server_is_reusable(const struct http_exchange *exchange)
{
    return exchange->reusable;
}

bool http_has_room(const struct http_side *from, const struct http_side *to)
{
    return evbuffer_get_length(from->input) < HTTP_BACKLOG_MAX &&
           evbuffer_get_length(to->output) < HTTP_BACKLOG_MAX;
}

/* The last byte is left for the parser to end the message on. */
size_t http_reply_lets_pass(const struct http_exchange *exchange)
{
    const struct http_reader *reply = &exchange->reply;
    if (exchange->reply_stage != STAGE_SENDING || exchange->filter)
        return 0;
    return reply->framing == FRAMING_LENGTH  ? reply->parser.content_length - 1
           : reply->framing == FRAMING_CLOSE ? SIZE_MAX
                                             : 0;
}

void http_reply_passed(struct http_exchange *exchange, size_t size)
{
    if (exchange->reply.framing == FRAMING_LENGTH)
        exchange->reply.parser.content_length -= size;
}

void http_filter_reply(struct http_exchange *exchange, http_filter *filter, void *context)
{
    exchange->filter = filter;
    exchange->filter_context = context;
}

static void write_body(struct evbuffer *body, enum http_framing framing, bool last,
                       struct evbuffer *output)
{
    size_t size = evbuffer_get_length(body);
    bool chunks = framing == FRAMING_CHUNKS;
    if (size && chunks)
        evbuffer_add_printf(output, "%zx\r\n", size);
    evbuffer_add_buffer(output, body);
    if (size && chunks)
        evbuffer_add(output, "\r\n", 2);
    if (last && chunks)
        evbuffer_add(output, "0\r\n\r\n", 5);
}

static enum http_event read_request_head(struct http_exchange *exchange, struct http_side *client)
{
    struct http_reader *request = &exchange->request;
    if (client->ended && !request->head_size && !evbuffer_get_length(client->input))
        return HTTP_CLOSED;
    http_reader_read(request, client);
    if (request->problem)
        return HTTP_BAD_REQUEST;
    if (!request->has_head)
        return HTTP_WAITING;
    exchange->request_stage = STAGE_OFFERED;
    return HTTP_HAS_REQUEST;
}

static enum http_event finish(struct http_exchange *exchange, bool goes_on)
{
    exchange->finished = goes_on;
    return goes_on ? HTTP_FINISHED : HTTP_CLOSED;
}

/* A client that waits for "100 Continue" may never send the body. */
static enum http_event skip(struct http_exchange *exchange, struct http_side *client)
{
    struct http_reader *request = &exchange->request;
    http_reader_read(request, client);
    evbuffer_drain(request->body, evbuffer_get_length(request->body));
    if (!request->complete && !request->problem && !http_field(&request->head, "Expect"))
        return HTTP_WAITING;
    return finish(exchange, request->complete && request->keeps_alive && !request->head.upgrade);
}

static bool send_request(struct http_exchange *exchange, struct http_side *client,
                         struct http_side *server)
{
    struct http_reader *request = &exchange->request;
    if (exchange->request_stage == STAGE_OFFERED) {
        http_head_write(&request->head, server->output);
        begin_reply(exchange);
        exchange->reusable = false;
    }
    http_reader_read(request, client);
    if (request->problem)
        return false;
    write_body(request->body, request->framing, request->complete, server->output);
    exchange->request_stage = request->complete ? STAGE_SENT : STAGE_SENDING;
    return true;
}

static enum http_framing reframe(struct http_exchange *exchange)
{
    struct http_head *head = &exchange->reply.head;
    enum http_framing framing = exchange->reply.framing;
    bool knows_chunks = exchange->request.head.minor_version && head->minor_version;
    bool changes = framing == FRAMING_LENGTH ? exchange->filter != NULL
                                             : framing == FRAMING_CHUNKS && !knows_chunks;
    if (!changes)
        return framing;
    http_set_field(head, "Content-Length", NULL);
    http_set_field(head, "Transfer-Encoding", knows_chunks ? "chunked" : NULL);
    if (!knows_chunks)
        http_set_field(head, "Connection", "close");
    return knows_chunks ? FRAMING_CHUNKS : FRAMING_CLOSE;
}

static void send_reply_body(struct http_exchange *exchange, struct http_side *client)
{
    struct http_reader *reply = &exchange->reply;
    if (exchange->filter && reply->framing != FRAMING_NONE)
        exchange->filter(exchange->filter_context, reply->body, exchange->filtered,
                         reply->complete);
    write_body(exchange->filter ? exchange->filtered : reply->body, exchange->reply_framing,
               reply->complete, client->output);
    exchange->reply_stage = reply->complete ? STAGE_SENT : STAGE_SENDING;
}

static enum http_event read_reply_head(struct http_exchange *exchange, struct http_side *server)
{
    struct http_reader *reply = &exchange->reply;
    http_reader_read(reply, server);
    if (!reply->has_head)
        return reply->problem ? HTTP_BAD_REPLY : HTTP_WAITING;
    if (reply->head.status == 101 && (!http_field(&exchange->request.head, "Upgrade") ||
                                      exchange->request_stage != STAGE_SENT)) {
        reply->problem = "a switch of protocols that was not asked for";
        return HTTP_BAD_REPLY;
    }
    exchange->reply_stage = STAGE_OFFERED;
    return HTTP_HAS_REPLY;
}

/* By the head that the client got, which the owner may have edited. */
static bool client_goes_on(const struct http_exchange *exchange)
{
    const struct http_head *head = &exchange->reply.head;
    return exchange->reply_framing != FRAMING_CLOSE &&
           !http_head_lists(head, "Connection", "close") &&
           (head->minor_version || http_head_lists(head, "Connection", "keep-alive"));
}

static enum http_event conclude(struct http_exchange *exchange, const struct http_side *server)
{
    if (!client_goes_on(exchange))
        return HTTP_CLOSED;
    if (exchange->request_stage != STAGE_SENT)
        return server->ended ? HTTP_CLOSED : HTTP_WAITING;
    exchange->reusable =
        exchange->reply.keeps_alive && !server->ended && !evbuffer_get_length(server->input);
    return finish(exchange, exchange->request.keeps_alive);
}

static enum http_event pass_reply(struct http_exchange *exchange, struct http_side *client,
                                  struct http_side *server)
{
    struct http_reader *reply = &exchange->reply;
    if (exchange->reply_stage == STAGE_OFFERED) {
        exchange->reply_framing = reframe(exchange);
        /* HTTP/1.0 has no interim replies, and its client would take one for the final. */
        if (reply->head.status >= 200 || reply->head.status == 101 ||
            exchange->request.head.minor_version)
            http_head_write(&reply->head, client->output);
        exchange->reply_stage = STAGE_SENDING;
        if (reply->head.status == 101)
            return HTTP_TUNNEL;
        if (reply->head.status < 200)
            begin_reply(exchange);
    }
    if (exchange->reply_stage == STAGE_READING)
        return read_reply_head(exchange, server);
    if (exchange->reply_stage == STAGE_SENDING) {
        http_reader_read(reply, server);
        send_reply_body(exchange, client);
    }
    if (reply->problem)
        return HTTP_BAD_REPLY;
    return exchange->reply_stage == STAGE_SENT ? conclude(exchange, server) : HTTP_WAITING;
}

enum http_event http_step(struct http_exchange *exchange, struct http_side *client,
                          struct http_side *server)
{
    if (exchange->finished)
        begin(exchange);
    if (exchange->request_stage == STAGE_READING)
        return read_request_head(exchange, client);
    if (exchange->skipping)
        return skip(exchange, client);
    if (exchange->request_stage != STAGE_SENT && !send_request(exchange, client, server))
        return HTTP_BAD_REQUEST;
    return pass_reply(exchange, client, server);
}
