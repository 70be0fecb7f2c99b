/* HTTP/1.x between one client and its servers, with no I/O of its own.
 *
 * llhttp reads each message and this writes it out afresh, so the server cannot find a request
 * where postern saw none. Requests and replies go in lockstep: a pipelined request waits until the
 * reply before it has ended. Bodies stream in both directions at once.
 */
#ifndef POSTERN_EGRESS_HTTP_H
#define POSTERN_EGRESS_HTTP_H

#include <stdbool.h>
#include <stddef.h>

struct evbuffer;

enum {
    HTTP_HEAD_MAX = 32768, /* bytes, the first line included */
    HTTP_FIELDS_MAX = 128,
    HTTP_BACKLOG_MAX = 65536, /* bytes that wait in one buffer before reading stops */
};

/* The strings are allocated and hold no NUL, CR or LF; what replaces one must not either. */
struct http_field {
    char *name;
    char *value;
};

struct http_head {
    const char *method; /* of a request */
    char *target;       /* a request's; for a reply, the reason phrase */
    int status;         /* of a reply */
    int minor_version;
    struct http_field *fields;
    size_t field_count;
    bool upgrade; /* CONNECT, a request to switch protocols, or a reply that agrees to */
};

/* The first such field's value, or NULL. Case does not matter. */
const char *http_field(const struct http_head *head, const char *name);
size_t http_field_count(const struct http_head *head, const char *name);
/* Replaces every such field; NULL only removes. Leave the fields that frame the body alone. */
void http_set_field(struct http_head *head, const char *name, const char *value);

/* One side's bytes. The owner moves them to and from the peer. */
struct http_side {
    struct evbuffer *input;
    struct evbuffer *output;
    bool ended; /* no more input will come */
};

/* Whether to read more of `from`: little waits in its input, and in the output of `to`. */
bool http_has_room(const struct http_side *from, const struct http_side *to);

enum http_event {
    HTTP_WAITING,     /* for more input */
    HTTP_HAS_REQUEST, /* http_request() may be judged and edited; the next step sends it on */
    HTTP_HAS_REPLY,   /* likewise http_reply(), interim ones too */
    HTTP_FINISHED,    /* one exchange is over; the client may send another */
    HTTP_TUNNEL,      /* the protocol was switched, and what is left in the inputs belongs to it */
    HTTP_CLOSED,      /* flush the client's output and close */
    HTTP_BAD_REQUEST, /* for these two, http_problem() says why */
    HTTP_BAD_REPLY,
};

struct http_exchange;

struct http_exchange *http_exchange_new(void);
void http_exchange_free(struct http_exchange *exchange);
/* Moves what it can from each input to the other side's output. Call it until it says WAITING, and
 * stop reading a side while the other's output is large. `server` may differ from one request to
 * the next, and is not looked at before a request is sent on. After HTTP_HAS_REQUEST for a CONNECT,
 * what is left in the client's input belongs to the tunnel. The last four events are final. */
enum http_event http_step(struct http_exchange *exchange, struct http_side *client,
                          struct http_side *server);
struct http_head *http_request(struct http_exchange *exchange);
struct http_head *http_reply(struct http_exchange *exchange);
const char *http_problem(const struct http_exchange *exchange);
bool http_request_is_too_large(const struct http_exchange *exchange);

/* In place of sending a request on: its body is read and dropped, and then comes HTTP_FINISHED, or
 * HTTP_CLOSED if the client would not go on. The owner writes the reply. */
void http_skip_request(struct http_exchange *exchange);
/* Whether the client has had part of a final reply, so that no other can be written. */
bool http_reply_has_begun(const struct http_exchange *exchange);
/* Whether the request, as far as it has been read, is a HEAD. `exchange` may be NULL. */
bool http_wants_only_head(const struct http_exchange *exchange);
/* After HTTP_FINISHED: whether the server's connection can carry another request. */
bool http_server_is_reusable(const struct http_exchange *exchange);

/* After HTTP_WAITING: how many of the server's next bytes would reach the client as they are. The
 * owner may carry some of them itself, and then says how many. */
size_t http_reply_lets_pass(const struct http_exchange *exchange);
void http_reply_passed(struct http_exchange *exchange, size_t size);

/* After HTTP_HAS_REPLY: this reply's body passes through `filter`, which takes from `input` what it
 * is ready to and adds to `output`; all of it when `last`. The length may change, so the body goes
 * to the client in chunks, or until the connection closes. */
typedef void http_filter(void *context, struct evbuffer *input, struct evbuffer *output, bool last);
void http_filter_reply(struct http_exchange *exchange, http_filter *filter, void *context);

/* A whole reply of postern's own. `line` is the body's first line, cut to 300 characters. */
void http_write_refusal(const struct http_exchange *exchange, struct evbuffer *output, int status,
                        const char *line, bool closing);

#endif
