#include "broker/run/start.h"

#include <semaphore.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "common/linux/abi.h"
#include "common/scope.h"

/* Lent to the confined thread until it posts `forked`. */
struct birth {
    const struct plan *plan;
    const struct backstop *backstop;
    const struct canary *canary;
    struct doors *doors;
    int ends[2];
    sem_t forked;
    pid_t pid;
    int error;
};

union control {
    char bytes[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
};

/* Marked, because nobody is listening for traps until this arrives. */
static void send_listener(int socket, int error, int listener)
{
    union control control = {.header = {.cmsg_len = CMSG_LEN(sizeof listener),
                                        .cmsg_level = SOL_SOCKET,
                                        .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &listener, sizeof listener);
    struct msghdr message = {
        .msg_iov = &(struct iovec){&error, sizeof error},
        .msg_iovlen = 1,
        .msg_control = error ? NULL : &control,
        .msg_controllen = error ? 0 : sizeof control,
    };
    if (syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL, 0L, 0L, MARK_PROCEED) < 0 || error)
        _exit(STATUS_REFUSED);
    close(listener);
}

static int receive_listener(int socket, int *listener)
{
    int error = ECHILD;
    union control control;
    struct msghdr message = {
        .msg_iov = &(struct iovec){&error, sizeof error},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    if (recvmsg(socket, &message, MSG_CMSG_CLOEXEC) <= 0 || error)
        return error ? error : errno;
    if (!CMSG_FIRSTHDR(&message))
        return EMFILE;
    memcpy(listener, CMSG_DATA(&control.header), sizeof *listener);
    return 0;
}

static void restore_process(const struct plan *plan)
{
    setrlimit(RLIMIT_NOFILE, &plan->descriptor_limit);
    setrlimit(RLIMIT_CORE, &plan->core_limit);
    (void)signal(SIGURG, plan->ignores_urgent ? SIG_IGN : SIG_DFL);
    (void)signal(SIGCHLD, plan->ignores_children ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &plan->signal_mask, NULL);
}

static _Noreturn void exec_when_released(const struct plan *plan, int socket)
{
    char released;
    if (read(socket, &released, 1) != 1)
        _exit(STATUS_REFUSED);
    restore_process(plan);
    environ = plan->environment.items;
    execvp(plan->options->command[0], plan->options->command);
    int error = errno;
    _exit(write(socket, &error, sizeof error) < 0 ? STATUS_REFUSED : STATUS_CANNOT_RUN);
}

static _Noreturn void be_child(const struct birth *birth)
{
    int socket = birth->ends[1];
    int listener = -1;
    close(birth->ends[0]);
    /* For when the launcher and the broker are killed together. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int error = backstop_confine_command(birth->backstop);
    if (!error) {
        canary_fly_unfiltered(birth->canary);
        error = backstop_filter_command(birth->backstop, &listener);
    }
    send_listener(socket, error, listener);

    struct canary_report report = canary_fly(birth->canary);
    if (write(socket, &report, sizeof report) != sizeof report)
        _exit(STATUS_REFUSED);
    exec_when_released(birth->plan, socket);
}

static int fork_child(struct birth *birth, int *listener)
{
    int error = backstop_confine_thread(birth->backstop);
    if (error || (birth->pid = fork()) < 0)
        return error ? error : errno;
    if (birth->pid == 0)
        be_child(birth);
    scope_close(&birth->ends[1]);
    return receive_listener(birth->ends[0], listener);
}

static void *be_confined_thread(void *argument)
{
    struct birth *birth = argument;
    struct doors *doors = birth->doors;
    int listener = -1;
    birth->error = fork_child(birth, &listener);
    sem_post(&birth->forked);
    if (listener >= 0)
        doors_serve(doors, listener);
    return NULL;
}

static int give_birth(struct birth *birth)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, birth->ends) != 0 ||
        sem_init(&birth->forked, 0, 0) != 0)
        return errno;
    int error = doors_start_thread(be_confined_thread, birth);
    while (!error && sem_wait(&birth->forked) != 0)
        continue;
    return error ? error : birth->error;
}

static bool await_canary(const struct canary *canary, int reports, struct run_outcome *outcome)
{
    struct canary_report report;
    if (recv(reports, &report, sizeof report, 0) != sizeof report)
        return failure_set(&outcome->failure, "the command's process died before it could start");
    if (canary_judge(canary, report, &outcome->failure))
        return true;
    outcome->status = STATUS_CANARY;
    return false;
}

static void guard_decoy(struct net *net, const struct canary *canary)
{
    if (canary->decoy_address.any.sa_family == AF_INET)
        net_set_decoy(net, &(struct endpoint){.port = ntohs(canary->decoy_address.ip.sin_port)});
}

static void free_backstop(struct backstop **backstop)
{
    backstop_free(*backstop);
}

bool start_confined(const struct plan *plan, struct services *services, struct doors *doors,
                    struct command *command, struct run_outcome *outcome)
{
    __attribute__((cleanup(canary_clear))) struct canary canary = {.decoy = -1};
    if (!canary_prepare(&canary, plan, &services->judge, &outcome->failure))
        return false;
    __attribute__((cleanup(free_backstop))) struct backstop *backstop =
        backstop_compile(plan->policy, &plan->support, plan->reads, plan->inheritance.writable,
                         plan->inheritance.writable_count, &outcome->failure);
    if (!backstop)
        return false;

    guard_decoy(services->net, &canary);
    struct birth birth = {.plan = plan, .backstop = backstop, .canary = &canary, .doors = doors};
    int error = give_birth(&birth);
    *command = (struct command){birth.pid, birth.ends[0]};
    if (error) {
        outcome->shortfall = backstop_explain(error);
        return failure_set(&outcome->failure, "cannot confine the command: %s", strerror(error));
    }
    bool proven = await_canary(&canary, command->reports, outcome);
    net_set_decoy(services->net, NULL);
    return proven;
}

bool start_unconfined(const struct plan *plan, struct command *command, struct failure *failure)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return failure_set(failure, "cannot start the command: %s", strerror(errno));
    AUTO_FD int theirs = ends[1];
    *command = (struct command){fork(), ends[0]};
    if (command->pid == 0) {
        close(command->reports);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        exec_when_released(plan, theirs);
    }
    return command->pid > 0 ||
           failure_set(failure, "cannot start the command: %s", strerror(errno));
}

void start_release(const struct command *command)
{
    send(command->reports, "", 1, MSG_NOSIGNAL);
}

int start_exec_error(const struct command *command)
{
    int error = 0;
    return recv(command->reports, &error, sizeof error, MSG_PEEK) == sizeof error ? error : 0;
}
