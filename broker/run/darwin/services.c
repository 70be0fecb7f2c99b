/* What the broker does for a run: it explains refusals, and it is the way to the network. */
#include "broker/run/darwin/parts.h"

#include "broker/files/darwin/explain.h"
#include "broker/net/darwin/sockets.h"
#include "common/darwin/abi.h"
#include "common/path.h"
#include "common/scope.h"

static const char *const proxy_variables[] = {"http_proxy", "https_proxy", "HTTP_PROXY",
                                              "HTTPS_PROXY"};

bool services_open(struct launch *launch, uint16_t *proxy_port)
{
    struct failure *failure = &launch->outcome->failure;
    AUTO_FREE char *path = path_join(launch->plan.places.temporary, ".channel");
    launch->channel.listener = channel_listen(path);
    if (launch->channel.listener < 0)
        return failure_set(failure, "cannot listen at %s: %s", path, strerror(errno));
    if (!(launch->front = front_new(proxy_port)))
        return failure_set(failure, "cannot start the run's proxy: %s", strerror(errno));

    AUTO_FREE char *url = memory_format("http://127.0.0.1:%u", *proxy_port);
    environment_set(&launch->plan, CHANNEL_VARIABLE, path, true);
    for (size_t i = 0; i < COUNT_OF(proxy_variables); i++)
        environment_set(&launch->plan, proxy_variables[i], url, false);
    return true;
}

static struct answer route(void *context, const struct request *request)
{
    struct launch *launch = context;
    switch (request->call) {
    case CALL_LOOKUP:
        return net_lookup(launch->net, request);
    case CALL_CONNECT:
        return net_connect(launch->net, request);
    case CALL_BIND:
        return net_bind(launch->net, request);
    case CALL_LISTEN:
        return net_listen(launch->net, request);
    default:
        return request->call <= CALL_EXEC ? explain_call(&launch->judge, request)
                                          : answer_errno(ENOSYS);
    }
}

/* The command has been forked, so it keeps the limit that it was given. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= OPEN_MAX)
        return;
    limit.rlim_cur = limit.rlim_max < OPEN_MAX ? limit.rlim_max : OPEN_MAX;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void start_judge(struct judge *judge, const struct plan *plan)
{
    const struct run_clerk *clerk = plan->options->hooks.clerk;
    judge->policy = plan->policy;
    judge->record = plan->record;
    if (clerk) {
        judge->clerk = clerk->begin(plan->options, plan->policy, record_id(plan->record));
        judge->denied = clerk->denied;
    }
    judge->recording = true;
    if (plan->inheritance.withheld)
        judge_record(judge, &(struct identity){getpid(), "postern"}, OP_CALL,
                     "an inherited datagram socket", NULL,
                     verdict_fixed("closed, because it could send anywhere", false));
}

bool services_start(struct launch *launch)
{
    const struct plan *plan = &launch->plan;
    raise_descriptor_limit();
    start_judge(&launch->judge, plan);
    launch->net = sockets_new(&launch->judge, plan->upstreams, launch->badge);
    front_serve(launch->front, launch->base, plan, &launch->judge, launch->net);
    launch->channel = (struct channel){launch->channel.listener, launch->badge, route, launch};
    int error = channel_serve(&launch->channel);
    return !error ||
           failure_set(&launch->outcome->failure, "cannot start the broker: %s", strerror(error));
}
