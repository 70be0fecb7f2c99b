/* Network calls. The broker connects, binds and listens on the program's own socket, so no stream's
 * bytes pass through it. Datagrams are the exception: see datagram.h. */
#ifndef POSTERN_NET_H
#define POSTERN_NET_H

#include "broker/files/files.h"

struct net;

/* `base` runs the datagram relay. NULL with errno. */
struct net *net_new(struct event_base *base, struct files *files);
/* While this is set, no rule opens it: the canary's decoy. NULL clears it. */
void net_set_decoy(struct net *net, const struct endpoint *decoy);

/* Relays the datagrams that are waiting. */
void net_settle(struct net *net);

struct answer net_lookup(struct net *net, const struct request *request);
struct answer net_connect(struct net *net, const struct request *request);
struct answer net_bind(struct net *net, const struct request *request);
struct answer net_listen(struct net *net, const struct request *request);

/* Trapped calls. */
struct answer net_socket(struct net *net, const struct request *request);
struct answer net_socketpair(struct net *net, const struct request *request);
struct answer net_send(struct net *net, const struct request *request);
struct answer net_receive(struct net *net, const struct request *request);
struct answer net_socket_name(struct net *net, const struct request *request);
struct answer net_socket_option(struct net *net, const struct request *request);
/* SIOCGIFADDR and its like. */
struct answer net_interface_address(const struct request *request);

#endif
