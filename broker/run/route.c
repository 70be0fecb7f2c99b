#include "broker/run/route.h"

#include <errno.h>
#include <unistd.h>

#include "broker/keys/injector.h"
#include "broker/run/state.h"

/* One of the three is set. */
struct route {
    struct answer (*files)(struct files *files, const struct request *request);
    struct answer (*net)(struct net *net, const struct request *request);
    struct answer (*other)(struct services *services, const struct request *request);
};

static struct answer settle(struct services *services, const struct request *request)
{
    (void)services;
    caller_await_deliveries(request->caller);
    return answer_errno(0);
}

static const struct route routes[CALL_COUNT] = {
    [CALL_OPEN] = {.files = files_open},
    [CALL_MKDIR] = {.files = files_mkdir},
    [CALL_MKNOD] = {.files = files_mknod},
    [CALL_UNLINK] = {.files = files_unlink},
    [CALL_RENAME] = {.files = files_rename},
    [CALL_LINK] = {.files = files_link},
    [CALL_SYMLINK] = {.files = files_symlink},
    [CALL_TRUNCATE] = {.files = files_change},
    [CALL_CHMOD] = {.files = files_change},
    [CALL_CHOWN] = {.files = files_change},
    [CALL_UTIMES] = {.files = files_change},
    [CALL_SETXATTR] = {.files = files_change},
    [CALL_REMOVEXATTR] = {.files = files_change},
    [CALL_EXEC] = {.other = exec_decide},
    [CALL_LOOKUP] = {.net = net_lookup},
    [CALL_CONNECT] = {.net = net_connect},
    [CALL_BIND] = {.net = net_bind},
    [CALL_LISTEN] = {.net = net_listen},
    [CALL_SETTLE] = {.other = settle},
    [CALL_SOCKET] = {.net = net_socket},
    [CALL_SOCKETPAIR] = {.net = net_socketpair},
    [CALL_SEND] = {.net = net_send},
    [CALL_RECEIVE] = {.net = net_receive},
    [CALL_SOCKET_NAME] = {.net = net_socket_name},
    [CALL_SOCKET_OPTION] = {.net = net_socket_option},
    [CALL_WATCH] = {.files = files_watch},
    [CALL_IOCTL] = {.other = closed_ioctl},
    [CALL_SIGNAL] = {.other = processes_signal},
    [CALL_ADJUST] = {.other = processes_adjust},
    [CALL_IPC] = {.other = ipc_call},
    [CALL_REFUSED] = {.other = closed_call},
};

bool services_init(struct services *services, const struct plan *plan, struct event_base *base)
{
    services->judge = (struct judge){
        .policy = plan->policy,
        .record = plan->record,
        .mask = plan->mask,
        .owned = owned_new(),
        .strict = plan->reads == READS_STRICT,
        .records_reads = plan->options->forward_reads || plan->options->strict,
    };
    if (plan->desk.pid)
        services->judge.approvals = approvals_new(&(struct approvals_options){
            .base = base,
            .link = plan->desk.link,
            .policy = plan->policy,
            .backstop = plan->backstop,
            .record = plan->record,
            .mask = plan->mask,
            .home = plan->places.home,
            .configuration_home = state_variable("XDG_CONFIG_HOME"),
            .workspace = plan->places.workspace,
        });
    files_init(&services->files, &services->judge, plan->leftovers);
    services->files.stand_in = keyring_masks_files(plan->keys) ? keyring_stand_in : NULL;
    services->files.keys = plan->keys;
    pthread_mutex_init(&services->ipc_lock, NULL);
    services->injector = injector_new(plan->keys, &services->judge);
    struct net_options net = {
        .upstreams = plan->upstreams,
        .interceptor = services->injector,
        .checks_server_name = plan->options->check_server_name,
        .breaker = plan->options->breaker ? &plan->options->breaker_limits : NULL,
    };
    services->net = net_new(base, &services->files, &net);
    return services->net;
}

void services_begin(struct services *services, const struct plan *plan)
{
    const struct run_clerk *clerk = plan->options->hooks.clerk;
    if (clerk) {
        services->judge.clerk = clerk->begin(plan->options, plan->policy, record_id(plan->record));
        services->judge.denied = clerk->denied;
    }
    services->begun = services->judge.recording = true;
    injector_record_keys(plan->keys, &services->judge);
    if (plan->inheritance.withheld)
        judge_record(&services->judge, &(struct identity){getppid(), "postern"}, OP_CALL,
                     "an inherited datagram socket", NULL,
                     verdict_fixed("closed, because it could send anywhere", false));
}

void services_finish(struct services *services)
{
    injector_settle(&services->injector);
    net_settle(services->net);
    services->judge.recording = false;
    if (services->judge.approvals)
        approvals_finish(services->judge.approvals);
}

static struct answer route_unreadable(struct services *services, const struct request *request)
{
    if (request->call == CALL_EXEC)
        return exec_decide(services, request);
    if (request->call == CALL_OPEN && files_open_needs_no_path(&services->files, request))
        return answer_proceed();
    return judge_refuse_unreadable(&services->judge, request);
}

static struct answer route_once(struct services *services, const struct request *request)
{
    const struct route *route = &routes[request->call];
    if (request->unreadable)
        return route_unreadable(services, request);
    if (route->files)
        return route->files(&services->files, request);
    if (route->net)
        return route->net(services->net, request);
    return route->other ? route->other(services, request) : answer_errno(ENOSYS);
}

/* Asking /proc about it would cost more than its calls do. */
static void recognise_canary(const struct services *services, struct caller *caller)
{
    caller_recognise(caller, &(struct identity){caller_thread(caller), "postern"});
    caller_recognise_umask(caller, services->files.umask);
}

struct answer services_route(void *context, const struct request *request)
{
    struct services *services = context;
    struct answer answer;
    if (!services->begun)
        recognise_canary(services, request->caller);
    do
        answer = route_once(services, request);
    while (judge_await(&services->judge, request, &answer));
    return answer;
}
