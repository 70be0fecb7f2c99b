/* Reaching a host on someone's behalf: what a run's broker and `postern serve` share. Nothing here
 * decides; the policy does. Any thread may call any of it. */
#ifndef POSTERN_EGRESS_EGRESS_H
#define POSTERN_EGRESS_EGRESS_H

#include "broker/egress/socket_address.h"
#include "broker/policy/egress_choices.h"
#include "broker/policy/policy.h"
#include "common/wire.h"

enum {
    EGRESS_REASON_SIZE = 301,
    EGRESS_DIAL_MS = 30000, /* for a connection, an upstream's answer included */
};

/* Where a client wants to go. */
struct site {
    char name[HOST_NAME_SIZE]; /* canonical; empty if it gave an address */
    struct endpoint endpoint;  /* with a name, the address is unset until one is chosen */
};

/* ---- site.c ---- */

/* "host", "host:port" or "[IPv6]:port". With no port and no default, false. */
bool site_parse(const char *authority, uint16_t default_port, struct site *site);
/* A name or an address, with no brackets and no port. */
bool site_from_host(const char *host, uint16_t port, struct site *site);
/* The name, or the address as a rule spells it. */
void site_host(const struct site *site, char host[HOST_NAME_SIZE]);
/* "host:port". Allocated. */
char *site_text(const struct site *site);
/* By its name, or by its address once one is chosen. */
bool site_is_loopback(const struct site *site);

/* ---- system_files.c ---- */

typedef void hosts_visitor(void *context, const char *name, struct address address);
void system_visit_hosts(hosts_visitor *visit, void *context);
/* Returns "ndots": a name with fewer dots is tried in those domains first. */
unsigned system_search_domains(struct strings *domains);
/* If a resolver could have made `name` by appending one of its search domains, the length of what
 * it began with; else 0. */
size_t system_searches_under(const char *name);

/* ---- resolve.c ---- */

struct lookup {
    struct address addresses[WIRE_ADDRESSES_MAX];
    size_t count;
};

typedef struct verdict egress_decider(void *context, const struct question *question);

void lookup_add(struct lookup *lookup, struct address address);
/* What --add-host gives, or this machine's own addresses. No query is made. */
bool resolve_locally(const struct policy *policy, const char *name, struct lookup *lookup);
/* The names in the search domains that may be asked about in place of `name`, in order: those that
 * `decide` allows, and if `is_allowed` and the name is short by the resolver's measure, any that
 * it does not deny. Returns whether it is short, and so is itself tried last instead of first. */
bool resolve_list_searches(egress_decider *decide, void *context, const char *name, bool is_allowed,
                           struct strings *names);
/* /etc/hosts, then the system's resolver, which `searches` as above; it blocks. `found_as` is the
 * name to judge the addresses by. Returns an EAI_ code. */
int resolve_name(egress_decider *decide, void *context, const char *name, bool searches,
                 struct lookup *lookup, char found_as[HOST_NAME_SIZE]);
/* For a name that the user gave, as any program would resolve it. */
int resolve_as_given(const char *name, struct lookup *lookup);

/* ---- vet.c ---- */

/* A direct connection may go to any of `allowed`. An upstream might pick any address, so it may be
 * given the name only if `verdict` allows. */
struct vetted {
    struct lookup allowed;  /* in the order to try them */
    struct verdict verdict; /* on `denied`, the first that failed; it allows if none did */
    struct endpoint denied;
};

struct vetted vet_addresses(egress_decider *decide, void *context, const char *name,
                            const struct lookup *found, uint16_t port);

/* ---- upstreams.c ---- */

struct upstream;
struct upstreams;

/* Never NULL on success, even with no upstream. No message repeats a password. */
struct upstreams *upstreams_new(const struct upstream_choice *choice, struct failure *failure);
void upstreams_free(struct upstreams *upstreams);
bool upstreams_exist(const struct upstreams *upstreams);
/* NULL to connect directly, as loopback always is. For port 0, NULL only if that holds for every
 * port. A name that goes to an upstream is put to the policy as `unresolved`, unless
 * policy_denies_addresses(). */
const struct upstream *upstreams_choose(const struct upstreams *upstreams, const struct site *site);
/* For people; it has no credentials. */
const char *upstream_label(const struct upstream *upstream);
/* Whether NAME=VALUE is one of the proxy variables. */
bool upstreams_read_variable(const char *entry);
/* Overwrites USER:PASSWORD in a URL, in place: for argv, which /proc shows to everyone. */
void upstream_hide_credentials(char *url);
/* For storing: the credentials become UPSTREAM_WITHHELD. Allocated. */
char *upstream_without_credentials(const char *url);
#define UPSTREAM_WITHHELD "***"
bool upstream_check(const char *url, struct failure *failure);
/* The PATH of unix:PATH, else NULL. */
const char *upstream_socket_path(const char *url);
/* What a confined program must not be able to put itself in the place of. */
void upstreams_list_sockets(const struct upstreams *upstreams, struct strings *paths);
bool upstreams_send_password_to(const struct upstreams *upstreams, uint16_t port);

/* Whether an upstream that was given by name may be looked up, which blocks. */
enum upstream_search {
    UPSTREAM_AS_GIVEN,
    UPSTREAM_LOOKED_UP
};

/* For `to_upstream`: whether that connect would reach one of the proxies themselves. */
bool upstreams_are_target(const struct upstreams *upstreams, const struct question *question,
                          enum upstream_search search);

/* ---- dial.c. Each blocks, and gives a non-blocking socket, not read past a handshake. ---- */

enum dial_outcome {
    DIAL_CONNECTED,
    DIAL_FAILED,      /* the host could not be reached: what a breaker counts */
    DIAL_REFUSED,     /* by the upstream's own policy */
    DIAL_NO_UPSTREAM, /* it is down, rejects the credentials, or talks nonsense */
    DIAL_FORWARDING, /* it refused a tunnel, for this reason, and the socket is a fresh one to it */
};

struct dialled {
    int fd; /* the caller's to close, or -1 */
    enum dial_outcome outcome;
    int error;                       /* an errno for the failure */
    char reason[EGRESS_REASON_SIZE]; /* one line; an upstream's text may hold any bytes */
    bool gave_reason;                /* the upstream did, in plain text */
};

struct dialled dial_endpoint(const struct endpoint *endpoint, int timeout_ms);
/* The same in two steps. The first does not block, and gives a socket or -1 with errno; the second
 * takes either. */
int dial_begin(const struct endpoint *endpoint);
struct dialled dial_conclude(int begun, int timeout_ms);
struct dialled dial_upstream(const struct upstream *upstream, const struct site *site,
                             int timeout_ms);
/* Whether that error is a lack of this process's own, and no fault of the host. */
bool dial_ran_short(int error);
/* Tries the addresses in turn, sharing the time among them. */
struct dialled dial_each(const struct lookup *lookup, uint16_t port, int timeout_ms);

/* ---- forward.c: plain HTTP, where a proxy refuses a tunnel for it ---- */

struct http_exchange;
struct http_head;

/* As dial_upstream(), but the outcome may be DIAL_FORWARDING. Each request (in origin form) and
 * reply must then go through these two. False: not to be sent; the proxy seems to have refused. */
struct dialled dial_upstream_for_http(const struct upstream *upstream, const struct site *site,
                                      int timeout_ms);
bool forward_request(const struct upstream *upstream, const struct site *site,
                     struct http_head *head);
bool forward_reply(const struct upstream *upstream, struct http_exchange *exchange);

/* ---- breaker.c: failures in a row pause a host. Loopback is never counted or paused. ---- */

struct breaker;

struct breaker *breaker_new(struct breaker_limits limits);
void breaker_free(struct breaker *breaker);
/* False while the host is paused, with one line that says so. `now_ms` is any steady clock. */
bool breaker_admits(struct breaker *breaker, const struct site *site, uint64_t now_ms,
                    char reason[EGRESS_REASON_SIZE]);
void breaker_note_success(struct breaker *breaker, const struct site *site);
/* `addresses` of these make one failure, where a client tries each address of a name by itself.
 * True if this one paused the host. */
bool breaker_note_failure(struct breaker *breaker, const struct site *site, uint64_t now_ms,
                          unsigned addresses);

/* ---- server_name.c: what a client's first bytes say about the site that it wants ---- */

enum {
    GREETING_MAX = 65536 /* bytes, after which a greeting is never GREETING_PARTIAL */
};

enum greeting {
    GREETING_PARTIAL,
    GREETING_TLS,  /* the name is its server name, canonical, or empty if it has none */
    GREETING_HTTP, /* every request's Host must be checked: see http.h */
    GREETING_OTHER,
    GREETING_BAD, /* a server might find a site in it that postern does not */
};

enum greeting server_name_find(const void *bytes, size_t size, char name[HOST_NAME_SIZE]);
/* Whether a partial greeting asks for no site if nothing follows: it is one word at most. */
bool server_name_is_bare_word(const void *bytes, size_t size);

#endif
