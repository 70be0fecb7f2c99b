#include "broker/run/start.h"

#include <semaphore.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "broker/run/control.h"
#include "common/linux/abi.h"
#include "common/scope.h"

/* Lent to the confined threads and the child, until the canary has reported. */
struct birth {
    const struct plan *plan;
    const struct canary *canary;
    struct doors *doors;
    int control;
    int ends[2];
    sem_t settled; /* the listener has arrived, or never will */
    _Atomic pid_t pid;
    atomic_int error;
};

struct first_word {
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
    struct first_word word = {getpid(), error};
    union control control = {.header = {.cmsg_len = CMSG_LEN(sizeof listener),
                                        .cmsg_level = SOL_SOCKET,
                                        .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &listener, sizeof listener);
    struct msghdr message = {
        .msg_iov = &(struct iovec){&word, sizeof word},
        .msg_iovlen = 1,
        .msg_control = error ? NULL : &control,
        .msg_controllen = error ? 0 : sizeof control,
    };
    if (syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL, 0L, 0L, MARK_PROCEED) < 0 || error)
        _exit(STATUS_REFUSED);
    close(listener);
}

static int receive_listener(struct birth *birth, int *listener)
{
    struct first_word word = {0, ECHILD};
    union control control;
    struct msghdr message = {
        .msg_iov = &(struct iovec){&word, sizeof word},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    ssize_t size = recvmsg(birth->ends[0], &message, MSG_CMSG_CLOEXEC);
    birth->pid = word.pid;
    if (size <= 0 || word.error)
        return word.error ? word.error : errno;
    if (!CMSG_FIRSTHDR(&message))
        return EMFILE;
    memcpy(listener, CMSG_DATA(&control.header), sizeof *listener);
    return 0;
}

static void restore_process(const struct plan *plan)
{
    setrlimit(RLIMIT_NOFILE, &plan->descriptor_limit);
    setrlimit(RLIMIT_CORE, &plan->core_limit);
    sched_setaffinity(0, sizeof plan->processors, &plan->processors);
    (void)signal(SIGURG, plan->ignores_urgent ? SIG_IGN : SIG_DFL);
    (void)signal(SIGCHLD, plan->ignores_children ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &plan->signal_mask, NULL);
}

static bool is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* execvp tries each directory with an exec, and each of those would be a trap. */
static bool find_program(const char *name, char path[PATH_MAX])
{
    for (const char *search = strchr(name, '/') ? NULL : getenv("PATH"); search;) {
        int length = (int)strcspn(search, ":");
        if (snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? search : ".", name) <
                PATH_MAX &&
            is_executable(path))
            return true;
        search = search[length] ? search + length + 1 : NULL;
    }
    return false;
}

static _Noreturn void exec_when_released(const struct plan *plan, int socket)
{
    char released;
    if (read(socket, &released, 1) != 1)
        _exit(STATUS_REFUSED);
    restore_process(plan);
    environ = plan->environment.items;
    char path[PATH_MAX];
    char *const *command = plan->options->command;
    execvp(find_program(command[0], path) ? path : command[0], command);
    int error = errno;
    int status = error == ENOENT || error == ENOTDIR ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    _exit(write(socket, &error, sizeof error) < 0 ? STATUS_REFUSED : status);
}

static int confine_child(const struct birth *birth, int *listener)
{
    struct order compiled;
    int error = backstop_filter_command(birth->plan->backstop, listener);
    if (error || read(birth->control, &compiled, sizeof compiled) != sizeof compiled)
        return error ? error : ECANCELED;
    return backstop_confine_command(birth->plan->backstop);
}

static _Noreturn __attribute__((noinline)) void be_child(struct birth *birth)
{
    const struct plan *plan = birth->plan;
    int socket = birth->ends[1];
    int listener = -1;
    close(birth->ends[0]);
    /* For when the launcher and the broker are killed together. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int error = confine_child(birth, &listener);
    send_listener(socket, error, listener);

    struct canary_report report = canary_fly(birth->canary);
    if (write(socket, &report, sizeof report) != sizeof report)
        _exit(STATUS_REFUSED);
    exec_when_released(plan, socket);
}

static void *be_first_server(void *argument)
{
    struct birth *birth = argument;
    struct doors *doors = birth->doors;
    int listener = -1;
    doors_warm_up(doors);
    int error = receive_listener(birth, &listener);
    atomic_compare_exchange_strong(&birth->error, &(int){0}, error);
    sem_post(&birth->settled);
    if (!error)
        doors_serve(doors, listener);
    return NULL;
}

/* vfork spares a copy of the broker that exec would at once throw away. Until then the child runs
 * only the code in this file and the canary's, allocates nothing, and has every signal blocked.
 * This thread must outlive the command, which would take its exit for the broker's. */
static void *be_parent(void *argument)
{
    struct birth *birth = argument;
    int theirs = birth->ends[1];
    int error = backstop_confine_thread(birth->plan->backstop);
    if (error || (error = doors_start_thread(be_first_server, birth, 0))) {
        birth->error = error;
        sem_post(&birth->settled);
        return NULL;
    }
    char **own_environment = environ;
    pid_t pid = vfork();
    if (pid == 0)
        be_child(birth); /* NOLINT(clang-analyzer-unix.Vfork) */
    if (pid < 0)
        birth->error = errno;
    environ = own_environment;
    close(theirs);
    for (;;)
        pause();
}

static int give_birth(struct birth *birth)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, birth->ends) != 0 ||
        sem_init(&birth->settled, 0, 0) != 0)
        return errno;
    /* To hand a script to the shell, execvp copies the argument list onto the stack. */
    size_t words = 0;
    while (birth->plan->options->command && birth->plan->options->command[words])
        words++;
    int error = doors_start_thread(be_parent, birth, words * sizeof(char *));
    while (!error && sem_wait(&birth->settled) != 0)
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

bool start_confined(const struct plan *plan, int control, struct services *services,
                    struct doors *doors, struct command *command, struct run_outcome *outcome)
{
    __attribute__((cleanup(canary_clear))) struct canary canary = {.decoy = -1};
    if (!canary_prepare(&canary, plan, &services->judge, &outcome->failure))
        return false;
    if (!backstop_compile_for_broker(plan->backstop, plan->inheritance.writable,
                                     plan->inheritance.writable_count, &outcome->failure))
        return false;

    guard_decoy(services->net, &canary);
    struct birth birth = {.plan = plan, .canary = &canary, .doors = doors, .control = control};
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
