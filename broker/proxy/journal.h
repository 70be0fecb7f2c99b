/* The proxy's log: one JSON object a line, with a run's fields. For the loop's thread. */
#ifndef POSTERN_PROXY_JOURNAL_H
#define POSTERN_PROXY_JOURNAL_H

#include "broker/proxy/route.h"
#include "broker/record/sink.h"

/* Who is asking, as far as the kernel says. */
struct visitor {
    const char *protocol; /* "connect", "http" or "socks5"; NULL until it is known */
    bool local;           /* on a Unix socket, so the next two are set */
    pid_t pid;
    uid_t uid;
    struct endpoint from;
};

struct journal {
    struct sink sink;
    bool is_named_file; /* which can be rotated */
    uint64_t reported;  /* of the lines that were lost */
};

/* `path` may be NULL, for no log. */
bool journal_open(struct journal *journal, const char *path, struct failure *failure);
/* Takes the descriptor, and goes on there. */
void journal_move(struct journal *journal, int fd);

void journal_route(struct journal *journal, const struct visitor *visitor,
                   const struct route *route);
/* What a tunnel's client said that it wanted. */
void journal_server_name(struct journal *journal, const struct visitor *visitor, const char *target,
                         struct verdict verdict);
void journal_bad_request(struct journal *journal, const struct visitor *visitor, int status,
                         const char *reason);
/* About the proxy itself. */
void journal_note(struct journal *journal, const char *event, const char *detail);

#endif
