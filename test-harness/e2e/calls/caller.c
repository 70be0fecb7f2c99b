/* Calls the subject in the way that its argument names, and prints what came of it. */
#include "subject.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 4,
    ROUNDS = 500,
};

static int (*const volatile stored)(int) = twice;
static volatile sig_atomic_t handled;
static jmp_buf way_out;

static void bindings(void)
{
    int direct = twice(1);
    printf("%d %d %d\n", direct, stored(2), stored == twice);
    (void)fflush(stdout);
    FILE *maps = fopen("/proc/self/maps", "re");
    for (char line[512]; maps && fgets(line, sizeof line, maps);)
        if (strstr(line, "/caller") || strstr(line, "/libsubject") || strstr(line, "wx"))
            printf("%.4s\n", strchr(line, ' ') + 1);
}

static void numbers(void)
{
    printf("%ju\n", (uintmax_t)integers(-1, 255, -3, 65535, -5, 4000000000, -7, UINT64_MAX, true));
    printf("%a\n", halve(2.5F));
    printf("%La\n", mixed(1, 0.5, 0.25L, 2, "A"));
    printf("%a\n", sum_of_ten(1, 2, 3, 4, 5, 6, 7, 8, 9, 0.5F));
    errno = EDOM;
    int before = swap_errno(ERANGE);
    printf("%d %d\n", before, errno);
}

static void strings(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *edge = memory + page;
    mprotect(edge, page, PROT_NONE);
    memset(memory, 'x', page);
    const char *const texts[] = {"",         "a\"\n\033", NULL,     (char *)8,
                                 (char *)-1, edge,        edge - 3, memory};
    errno = EDOM;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        printf("%d", same(texts[i]) == texts[i] && errno == EDOM);
    edge[-1] = '\0';
    same(edge - 3);
    printf(" %s\n", capitalise((char[]){"word"}));
}

static void *count_up(void *unused)
{
    for (int i = 0; i < ROUNDS; i++)
        if (twice(i) != 2 * i)
            abort();
    return unused;
}

static void threads(void)
{
    pthread_t all[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&all[i], NULL, count_up, NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(twice(-1) + 2);
    int status = -1;
    waitpid(child, &status, 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
    printf("%d\n", status);
}

static void on_alarm(int number)
{
    (void)number;
    handled += twice(1) / 2; // NOLINT(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c)
}

static void signals(void)
{
    long calls = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (; handled < 50; calls++)
        twice(0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    printf("%ld %d\n", calls, handled);
}

static void jump(void)
{
    longjmp(way_out, 1);
}

static void leave_thread(void)
{
    pthread_exit(NULL);
}

static void say(char *const *text)
{
    puts(*text);
}

static void *unwind(void *unused)
{
    __attribute__((cleanup(say), unused)) char *text = "unwound";
    call_back(leave_thread);
    return unused;
}

static void nap(void)
{
    usleep(20000);
}

static void nesting(void)
{
    pthread_t thread;
    if (!setjmp(way_out))
        call_back(jump);
    pthread_create(&thread, NULL, unwind, NULL);
    pthread_join(thread, NULL);
    call_back(nap);
    printf("%d\n", factorial(3));
}

static void libc(void)
{
    free(strdup("a string that libc allocates for"));
    (void)fclose(fopen("/dev/null", "re"));
    printf("%zu\n", strlen(same("measured")));
    exit(0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"bindings", bindings}, {"numbers", numbers}, {"strings", strings}, {"libc", libc},
                {"threads", threads},   {"signals", signals}, {"nesting", nesting}};
    for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].run();
    return 0;
}
