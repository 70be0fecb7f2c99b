/* Starts a child in a user namespace, as a browser's own sandbox does. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

static _Alignas(16) char stack[1 << 16];

static int child(void *unused)
{
    (void)unused;
    return 0;
}

int main(void)
{
    if (clone(child, stack + sizeof stack, CLONE_NEWUSER | SIGCHLD, NULL) < 0) {
        perror("clone");
        return 1;
    }
    return wait(NULL) < 0;
}
