/* Threads that start programs by vfork and posix_spawn, and write files, all at once. */
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 6,
    ROUNDS = 15,
    APPEND = O_WRONLY | O_CREAT | O_APPEND
};

static char *const command[] = {"echo", "line", NULL};
static atomic_int successes;

static pid_t by_vfork(const char *output)
{
    pid_t child = vfork();
    if (child == 0) {
        /* The directory is the child's alone, though the memory is shared. */
        /* NOLINTNEXTLINE(clang-analyzer-unix.Vfork): real programs do this, which is the point */
        if (chdir("out") == 0 && dup2(open(output + sizeof "out", APPEND, 0644), 1) == 1)
            execve("/bin/echo", command, (char *[]){NULL});
        _exit(1);
    }
    return child;
}

static pid_t by_spawn(const char *output)
{
    pid_t child = -1;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, output, APPEND, 0644);
    posix_spawnp(&child, "echo", &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

static void *work(void *output)
{
    for (int i = 0; i < ROUNDS * 2; i++) {
        int status;
        pid_t child = i % 2 ? by_vfork(output) : by_spawn(output);
        int fd = open(output, APPEND, 0644);
        if (child > 0 && waitpid(child, &status, 0) == child && status == 0 &&
            write(fd, "line\n", 5) == 5 && close(fd) == 0)
            successes++;
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    char names[THREADS][16];
    for (int i = 0; i < THREADS; i++) {
        snprintf(names[i], sizeof names[i], "out/%d", i);
        pthread_create(&threads[i], NULL, work, names[i]);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", successes);
    return successes != THREADS * ROUNDS * 2;
}
