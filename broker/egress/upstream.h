/* One proxy, as upstreams.c reads it and dial.c talks to it. */
#ifndef POSTERN_EGRESS_UPSTREAM_H
#define POSTERN_EGRESS_UPSTREAM_H

#include "broker/egress/egress.h"

struct upstream {
    enum {
        UPSTREAM_ABSENT,
        UPSTREAM_HTTP,
        UPSTREAM_UNIX, /* it speaks HTTP too */
        UPSTREAM_SOCKS,
        UPSTREAM_UNUSABLE, /* a variable that cannot be read; the label says why */
    } kind;
    struct site site;
    char *path;
    char *user; /* with the password, decoded; or NULL */
    char *password;
    char *label;
};

#define AUTO_UPSTREAM __attribute__((cleanup(upstream_clear)))

/* upstream_url.c. On failure the message says what is wrong, and repeats none of the URL. */
bool upstream_parse(const char *url, struct upstream *upstream, struct failure *failure);
void upstream_clear(struct upstream *upstream);
/* The value for Proxy-Authorization, or NULL. Allocated. */
char *upstream_authorization(const struct upstream *upstream);

/* dial.c: to the proxy itself. */
struct dialled dial_proxy(const struct upstream *upstream, int timeout_ms);

/* bypass.c. Port 0 in `site` asks whether every port is bypassed. */
bool bypass_covers(const char *list, const struct site *site);

#endif
