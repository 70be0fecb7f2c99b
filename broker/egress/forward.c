/* Plain HTTP through a proxy that allows CONNECT only to TLS ports, as Squid does by default. */
#include "broker/egress/upstream.h"

#include <event2/buffer.h>
#include <string.h>

#include "broker/egress/http.h"
#include "common/scope.h"

struct dialled dial_upstream_for_http(const struct upstream *upstream, const struct site *site,
                                      int timeout_ms)
{
    struct dialled tunnel = dial_upstream(upstream, site, timeout_ms);
    if (tunnel.outcome != DIAL_REFUSED || tunnel.gave_reason || upstream->kind == UPSTREAM_SOCKS)
        return tunnel;
    tunnel.fd = dial_proxy(upstream, timeout_ms).fd;
    if (tunnel.fd >= 0)
        tunnel.outcome = DIAL_FORWARDING;
    return tunnel;
}

static bool has_body(const struct http_head *request)
{
    const char *length = http_field(request, "Content-Length");
    return length ? strcmp(length, "0") != 0 : http_field(request, "Transfer-Encoding") != NULL;
}

/* TRACE would show the client the credentials. And the client must never write to the proxy itself,
 * which would fetch any host: as it could after a switch of protocols that the proxy did not
 * follow, or in a body that the proxy left unread. */
bool forward_request(const struct upstream *upstream, const struct site *site,
                     struct http_head *head)
{
    if (head->target[0] != '/' || (upstream->user && strcmp(head->method, "TRACE") == 0))
        return false;
    AUTO_FREE char *authority = site_text(site);
    AUTO_FREE char *authorization = upstream_authorization(upstream);
    scope_replace(&head->target, memory_format("http://%s%s", authority, head->target));
    http_set_field(head, "Proxy-Authorization", authorization);
    http_set_field(head, "Upgrade", NULL);
    if (has_body(head)) {
        http_set_field(head, "Proxy-Connection", NULL);
        http_set_field(head, "Connection", "close");
    }
    return true;
}

static void drop_all(void *context, struct evbuffer *input, struct evbuffer *output, bool last)
{
    (void)context;
    (void)output;
    (void)last;
    evbuffer_drain(input, evbuffer_get_length(input));
}

/* A proxy's error page may quote the request, credentials and all, and cannot be told from the
 * server's own. */
bool forward_reply(const struct upstream *upstream, struct http_exchange *exchange)
{
    struct http_head *head = http_reply(exchange);
    if (upstream->user && head->status >= 400) {
        http_set_field(head, "Content-Encoding", NULL);
        http_filter_reply(exchange, drop_all, NULL);
    }
    return head->status != 403 && head->status != 407;
}
