#include "broker/net/datagram.h"

#include "common/scope.h"

struct net *net_new(struct event_base *base, struct files *files)
{
    struct net *net = memory_new(sizeof *net);
    net->judge = files->judge;
    net->files = files;
    net->datagrams = datagrams_new(base, net);
    if (!net->datagrams) {
        free(net);
        return NULL;
    }
    net->names = names_new();
    net->listeners = listeners_new();
    net->abstracts = abstracts_new();
    net->substitutes = substitutes_new();
    return net;
}

void net_set_decoy(struct net *net, const struct endpoint *decoy)
{
    net->decoy_port = decoy ? decoy->port : 0;
}

void net_settle(struct net *net)
{
    AUTO_LOCK pthread_mutex_t *lock = datagrams_settle(net->datagrams);
}
