/* Calls every libc function that a sandbox might come between, and names those that fail.
 *
 *     libc_calls ROUNDS [storm | interrupts | undumpable | small-stack]
 *
 * In a storm a 1 kHz timer has a handler without SA_RESTART. Natively none of these calls minds.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <grp.h>
#include <iconv.h>
#include <ifaddrs.h>
#include <limits.h>
#include <locale.h>
#include <mntent.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <pty.h>
#include <pwd.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utime.h>
#include <wordexp.h>
#ifdef __GLIBC__
#include <fts.h>
#endif

static int rounds, turn, checked, failed;
static int storm_signal;
static timer_t timer;
static volatile sig_atomic_t ticks;

static void tick(int number)
{
    (void)number;
    ticks = 1;
}

static void start_storm(int number)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    if (sigaction(number, &(struct sigaction){.sa_handler = tick}, NULL) != 0 ||
        timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        abort();
    storm_signal = number;
}

/* Each round moves the timer's phase, so that a tick lands in every part of the call. */
static void aim(void)
{
    struct itimerspec when = {{0, 1000000}, {0, 1000 + 150000L * turn * turn / rounds / rounds}};
    if (storm_signal)
        timer_settime(timer, 0, &when, NULL);
    errno = 0;
}

static void report(const char *what)
{
    printf("%s: %s\n", what, strerror(errno));
    fflush(stdout);
    failed++;
}

#define CHECK_EVERY(step, text, condition)                     \
    for (checked++, turn = 0; turn < rounds; turn += (step)) { \
        aim();                                                 \
        if (!(condition)) {                                    \
            report(text);                                      \
            break;                                             \
        }                                                      \
    }
#define CHECK(condition) CHECK_EVERY(1, #condition, condition)
#define CHECK_SOME(condition) CHECK_EVERY(5, #condition, condition)

static bool closes(int fd)
{
    return fd >= 0 && close(fd) == 0;
}

static bool closes_both(const int pair[2])
{
    return closes(pair[0]) && closes(pair[1]);
}

static bool closes_file(FILE *file)
{
    return file && fclose(file) == 0;
}

static bool lists(DIR *directory)
{
    return directory && readdir(directory) && closedir(directory) == 0;
}

static bool frees(void *memory)
{
    bool given = memory;
    free(memory);
    return given;
}

static void check_opening(void)
{
    CHECK(closes(open("file", O_RDONLY)));
    CHECK(closes(open("file", O_WRONLY | O_CREAT | O_TRUNC, 0644)));
    CHECK(closes(open("new", O_WRONLY | O_CREAT | O_EXCL, 0644)) && unlink("new") == 0);
    CHECK(closes(open(".", O_RDONLY | O_DIRECTORY)));
    CHECK(closes(open(".", O_RDWR | O_TMPFILE, 0600)));
    CHECK(closes(open("/dev/null", O_WRONLY)));
    CHECK(closes(open("/proc/self/status", O_RDONLY)));
    CHECK(closes(open("fifo", O_RDWR)));
    CHECK(closes(open("fifo", O_RDONLY | O_NONBLOCK)));
    CHECK(open("missing", O_RDONLY) < 0 && errno == ENOENT);
    CHECK(closes(openat(AT_FDCWD, "file", O_RDWR)));
    CHECK(closes(creat("file", 0644)));
    CHECK(closes(syscall(SYS_openat, AT_FDCWD, "file", O_WRONLY)));
    CHECK(closes_file(fopen("file", "r")));
    CHECK(closes_file(fopen("file", "a+")));
    CHECK(closes_file(fopen("new", "wx")) && remove("new") == 0);
    CHECK(closes_file(freopen("file", "w", fdopen(dup(0), "r"))));
}

static void check_temporary_files(void)
{
    char name[64];
    CHECK(closes(mkstemp(strcpy(name, "tXXXXXX"))) && unlink(name) == 0);
    CHECK(closes(mkstemp(strcpy(name, "/tmp/tXXXXXX"))) && unlink(name) == 0);
    CHECK(closes(mkostemp(strcpy(name, "tXXXXXX"), O_CLOEXEC)) && unlink(name) == 0);
    CHECK(closes(mkstemps(strcpy(name, "tXXXXXX.c"), 2)) && unlink(name) == 0);
    CHECK(closes(mkostemps(strcpy(name, "tXXXXXX.c"), 2, O_APPEND)) && unlink(name) == 0);
    CHECK(mkdtemp(strcpy(name, "tXXXXXX")) && rmdir(name) == 0);
    CHECK(closes_file(tmpfile()));

    sem_t *semaphore;
    snprintf(name, sizeof name, "/libc-calls-%d", getpid());
    CHECK(closes(shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600)) && shm_unlink(name) == 0);
    CHECK((semaphore = sem_open(name, O_CREAT | O_EXCL, 0600, 1)) != SEM_FAILED &&
          sem_close(semaphore) == 0 && sem_unlink(name) == 0);
}

static void check_entries(void)
{
    CHECK(mkdir("a", 0755) == 0 && rmdir("a") == 0);
    CHECK(mkdirat(AT_FDCWD, "b", 0755) == 0 && unlinkat(AT_FDCWD, "b", AT_REMOVEDIR) == 0);
    CHECK(mkfifo("c", 0644) == 0 && remove("c") == 0);
    CHECK(mkfifoat(AT_FDCWD, "d", 0644) == 0 && unlinkat(AT_FDCWD, "d", 0) == 0);
    CHECK(mknod("e", S_IFREG | 0644, 0) == 0 && unlink("e") == 0);
    CHECK(mknodat(AT_FDCWD, "f", S_IFIFO | 0644, 0) == 0 && unlink("f") == 0);
    CHECK(link("file", "g") == 0 && unlink("g") == 0);
    CHECK(linkat(AT_FDCWD, "file", AT_FDCWD, "h", 0) == 0 && unlink("h") == 0);
    CHECK(symlink("file", "i") == 0 && unlink("i") == 0);
    CHECK(symlinkat("file", AT_FDCWD, "j") == 0 && unlink("j") == 0);
    CHECK(rename("file", "k") == 0 && renameat(AT_FDCWD, "k", AT_FDCWD, "file") == 0);
#ifdef __GLIBC__
    CHECK(renameat2(AT_FDCWD, "file", AT_FDCWD, "file", RENAME_EXCHANGE) == 0);
#endif
}

static void check_metadata(void)
{
    int fd = open("file", O_RDWR);
    struct statvfs volume;
    CHECK(truncate("file", 1) == 0 && ftruncate(fd, 0) == 0 && posix_fallocate(fd, 0, 1) == 0);
    CHECK(chmod("file", 0644) == 0);
    CHECK(fchmod(fd, 0644) == 0);
    CHECK(lchmod("file", 0644) == 0);
    CHECK(fchmodat(AT_FDCWD, "file", 0644, AT_SYMLINK_NOFOLLOW) == 0);
    CHECK(chown("file", getuid(), getgid()) == 0 && lchown("file", -1, -1) == 0);
    CHECK(fchown(fd, -1, -1) == 0 && fchownat(AT_FDCWD, "file", -1, -1, 0) == 0);
    CHECK(utime("file", NULL) == 0 && utimes("file", NULL) == 0);
    CHECK(lutimes("file", NULL) == 0 && futimes(fd, NULL) == 0);
    CHECK(futimesat(AT_FDCWD, "file", NULL) == 0);
    CHECK(utimensat(AT_FDCWD, "file", NULL, 0) == 0 && futimens(fd, NULL) == 0);
    CHECK(setxattr("file", "user.a", "1", 1, 0) == 0 && removexattr("file", "user.a") == 0);
    CHECK(lsetxattr("file", "user.a", "1", 1, 0) == 0 && lremovexattr("file", "user.a") == 0);
    CHECK(fsetxattr(fd, "user.a", "1", 1, 0) == 0 && fremovexattr(fd, "user.a") == 0);
    CHECK(flock(fd, LOCK_EX | LOCK_NB) == 0 && lockf(fd, F_TLOCK, 0) == 0);
    CHECK(frees(realpath("file", NULL)) && frees(getcwd(NULL, 0)) && access("file", W_OK) == 0);
    CHECK(statvfs(".", &volume) == 0 && pathconf(".", _PC_LINK_MAX) > 0);
    CHECK(!isatty(fd) && errno == ENOTTY);
    CHECK(ioctl(fd, _IO('z', 1)) < 0 && errno == ENOTTY);
    close(fd);
}

static int visited;

static int visit(const char *path, const struct stat *status, int kind)
{
    (void)path, (void)status;
    visited += kind == FTW_F;
    return 0;
}

static int visit_at(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    (void)where;
    return visit(path, status, kind);
}

static bool scans(void)
{
    struct dirent **entries;
    int count = scandir("tree", &entries, NULL, alphasort);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    return count == 3 && frees(entries);
}

#ifdef __GLIBC__
static bool walks(void)
{
    FTS *walk = fts_open((char *[]){"tree", NULL}, FTS_PHYSICAL, NULL);
    visited = 0;
    for (FTSENT *entry; walk && (entry = fts_read(walk));)
        visited += entry->fts_info == FTS_F;
    return walk && fts_close(walk) == 0 && visited == 1;
}

static bool expands(void)
{
    wordexp_t words;
    if (wordexp("tree/*/*", &words, WRDE_NOCMD) != 0)
        return false;
    bool found = strcmp(words.we_wordv[0], "tree/branch/leaf") == 0;
    wordfree(&words);
    return found;
}
#endif

static void check_listing(void)
{
    glob_t matches;
    CHECK(lists(opendir("tree")));
    const char *home = getenv("HOME");
    CHECK(home && lists(opendir(home)));
    CHECK(lists(fdopendir(open("tree", O_RDONLY))));
    CHECK(scans());
    CHECK(glob("tree/*/*", GLOB_ERR, NULL, &matches) == 0 && (globfree(&matches), true));
    CHECK((visited = 0, ftw("tree", visit, 4)) == 0 && visited == 1);
    CHECK((visited = 0, nftw("tree", visit_at, 4, FTW_PHYS | FTW_CHDIR)) == 0 && visited == 1);
#ifdef __GLIBC__
    CHECK(walks());
    CHECK(expands());
#endif
}

static bool reads_time_zone(void)
{
    setenv("TZ", turn % 2 ? ":Asia/Tokyo" : ":Asia/Dubai", 1);
    tzset();
    return localtime(&(time_t){0})->tm_hour == (turn % 2 ? 9 : 4);
}

static void check_databases(void)
{
    gid_t groups[64];
    FILE *mounts;
    iconv_t converter;
    locale_t locale;
    CHECK(getpwnam("root") && getpwuid(0));
    CHECK(getgrnam("root") && getgrgid(0));
    CHECK((setpwent(), getpwent()) && (endpwent(), true));
    CHECK((setgrent(), getgrent()) && (endgrent(), true));
    CHECK(getgrouplist("root", 0, groups, &(int){64}) > 0);
    if (access("/etc/services", R_OK) == 0 && access("/etc/protocols", R_OK) == 0) {
        CHECK(getservbyname("ssh", "tcp"));
        CHECK(getservbyport(htons(22), "tcp"));
        CHECK(getprotobyname("tcp"));
        CHECK(getprotobynumber(IPPROTO_TCP));
    }
    if (access("/usr/share/zoneinfo/Asia", R_OK) == 0)
        CHECK(reads_time_zone());
    CHECK((mounts = setmntent("/proc/mounts", "r")) && getmntent(mounts) && endmntent(mounts));
    CHECK((converter = iconv_open("UTF-16LE", "UTF-8")) != (iconv_t)-1 && !iconv_close(converter));
    CHECK((locale = newlocale(LC_ALL_MASK, "C.UTF-8", NULL)) && (freelocale(locale), true));
#ifdef __GLIBC__
    void *library;
    CHECK((library = dlopen("libresolv.so.2", RTLD_NOW)) && dlclose(library) == 0);
#endif
}

static bool opens_terminal(void)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    return master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0 &&
           closes(open(ptsname(master), O_RDWR | O_NOCTTY)) && closes(master);
}

static void check_terminals(void)
{
    int pair[2];
    CHECK(opens_terminal());
    CHECK(openpty(&pair[0], &pair[1], NULL, NULL, NULL) == 0 && ttyname(pair[1]) &&
          closes_both(pair));
}

static struct sockaddr_in peer;
#define PEER (struct sockaddr *)&peer

/* Leaves the socket's address in `peer`. */
static int bound(int type)
{
    int fd = socket(AF_INET, type, 0);
    peer = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    bool done = fd >= 0 && bind(fd, PEER, sizeof peer) == 0 &&
                getsockname(fd, PEER, &(socklen_t){sizeof peer}) == 0;
    return done ? fd : -1;
}

/* The calls that wait may be interrupted natively too. */
#define PATIENTLY(result, call) \
    do                          \
        (result) = call;        \
    while ((result) < 0 && errno == EINTR)

static bool connects_over_tcp(void)
{
    int server = bound(SOCK_STREAM);
    int client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (listen(server, 1) != 0 || (connect(client, PEER, sizeof peer) && errno != EINPROGRESS))
        return false;
    int accepted;
    PATIENTLY(accepted, accept(server, NULL, NULL));
    return getpeername(accepted, PEER, &(socklen_t){sizeof peer}) == 0 && closes(accepted) &&
           closes(client) && closes(server);
}

static bool connects_by_path(void)
{
    struct sockaddr_un address = {AF_UNIX, "socket"};
    int pair[2] = {socket(AF_UNIX, SOCK_STREAM, 0), socket(AF_UNIX, SOCK_STREAM, 0)};
    return bind(pair[0], (struct sockaddr *)&address, sizeof address) == 0 &&
           listen(pair[0], 1) == 0 &&
           connect(pair[1], (struct sockaddr *)&address, sizeof address) == 0 &&
           unlink("socket") == 0 && closes_both(pair);
}

static bool passes_messages(int type)
{
    int pair[2];
    char byte = 0;
    struct mmsghdr one = {.msg_hdr = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1}};
    return socketpair(AF_UNIX, type, 0, pair) == 0 && sendmsg(pair[0], &one.msg_hdr, 0) == 1 &&
           recvmsg(pair[1], &one.msg_hdr, 0) == 1 && sendmmsg(pair[0], &one, 1, 0) == 1 &&
           recvmmsg(pair[1], &one, 1, 0, NULL) == 1 && send(pair[0], &byte, 1, 0) == 1 &&
           recv(pair[1], &byte, 1, 0) == 1 && closes_both(pair);
}

static bool passes_datagram(void)
{
    int fd = bound(SOCK_DGRAM);
    char byte = 0;
    ssize_t size;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){20, 0}, sizeof(struct timeval));
    if (sendto(fd, &byte, 1, 0, PEER, sizeof peer) != 1)
        return false;
    PATIENTLY(size, recvfrom(fd, &byte, 1, 0, PEER, &(socklen_t){sizeof peer}));
    return size == 1 && connect(fd, PEER, sizeof peer) == 0 && closes(fd);
}

static void check_sockets(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    int value = 1;
    struct ifreq interface = {.ifr_name = "lo"};
    CHECK(connects_over_tcp());
    CHECK(connects_by_path());
    CHECK(passes_messages(SOCK_STREAM));
    CHECK(passes_messages(SOCK_DGRAM));
    CHECK(passes_datagram());
    CHECK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &value, sizeof value) == 0);
    CHECK(setsockopt(fd, IPPROTO_IP, IP_TTL, &value, sizeof value) == 0);
    CHECK(getsockopt(fd, IPPROTO_IP, IP_TTL, &value, &(socklen_t){sizeof value}) == 0);
    CHECK(getsockopt(fd, SOL_SOCKET, SO_TYPE, &value, &(socklen_t){sizeof value}) == 0);
    CHECK(ioctl(fd, SIOCGIFADDR, &interface) == 0);
    CHECK(fcntl(fd, F_SETOWN, getpid()) == 0);
    close(fd);
}

static void check_names(void)
{
    struct addrinfo *addresses;
    struct ifaddrs *interfaces;
    struct if_nameindex *indexes;
    char name[256];
    peer = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK(getaddrinfo("localhost", "80", NULL, &addresses) == 0 && (freeaddrinfo(addresses), true));
    CHECK(getaddrinfo(NULL, "80", NULL, &addresses) == 0 && (freeaddrinfo(addresses), true));
    CHECK(getnameinfo(PEER, sizeof peer, name, sizeof name, NULL, 0, NI_NAMEREQD) == 0);
    CHECK(gethostbyname("localhost") && gethostbyname2("localhost", AF_INET));
    CHECK(gethostbyaddr(&peer.sin_addr, sizeof peer.sin_addr, AF_INET));
    CHECK(getifaddrs(&interfaces) == 0 && (freeifaddrs(interfaces), true));
    CHECK((indexes = if_nameindex()) && (if_freenameindex(indexes), true));
    CHECK(if_indextoname(if_nametoindex("lo"), name));
}

static void check_system_v(void)
{
    int memory = shmget(IPC_PRIVATE, 1, 0600);
    int set = semget(IPC_PRIVATE, 1, 0600);
    int queue = msgget(IPC_PRIVATE, 0600);
    long message[2] = {1};
    CHECK(shmdt(shmat(memory, NULL, 0)) == 0);
    CHECK(semop(set, &(struct sembuf){0, 1, 0}, 1) == 0 && semctl(set, 0, GETVAL) > 0);
    CHECK(semtimedop(set, &(struct sembuf){0, 1, 0}, 1, NULL) == 0);
    CHECK(msgsnd(queue, message, 1, 0) == 0 && msgrcv(queue, message, 1, 0, 0) == 1);
    CHECK(shmctl(memory, IPC_STAT, &(struct shmid_ds){0}) == 0);
    CHECK(msgctl(queue, IPC_STAT, &(struct msqid_ds){0}) == 0);
    int result;
    PATIENTLY(result, shmctl(memory, IPC_RMID, NULL));
    PATIENTLY(result, semctl(set, 0, IPC_RMID));
    PATIENTLY(result, msgctl(queue, IPC_RMID, NULL));
}

static void *name_thread(void *unused)
{
    (void)unused;
    return pthread_setname_np(pthread_self(), "named") == 0 ? &checked : NULL;
}

static void check_own_process(void)
{
    struct rlimit limit;
    cpu_set_t processors;
    pthread_t thread;
    void *result;
    getrlimit(RLIMIT_CORE, &limit);
    sched_getaffinity(0, sizeof processors, &processors);
    CHECK(kill(getpid(), 0) == 0 && raise(SIGWINCH) == 0);
    CHECK(sigqueue(getpid(), SIGWINCH, (union sigval){0}) == 0);
    CHECK(prlimit(getpid(), RLIMIT_CORE, &limit, NULL) == 0);
    CHECK(setpriority(PRIO_PROCESS, getpid(), getpriority(PRIO_PROCESS, 0)) == 0);
    CHECK(sched_setaffinity(getpid(), sizeof processors, &processors) == 0);
    CHECK(pthread_setaffinity_np(pthread_self(), sizeof processors, &processors) == 0);
    CHECK(pthread_create(&thread, NULL, name_thread, NULL) == 0 &&
          pthread_join(thread, &result) == 0 && result);
}

static bool exits_well(pid_t child)
{
    int status = 0;
    PATIENTLY(child, waitpid(child, &status, 0));
    errno = WEXITSTATUS(status);
    return child > 0 && status == 0;
}

/* A timer is not inherited. SIGURG does no harm if it is still pending in the new program. */
static bool in_child(pid_t *child)
{
    *child = fork();
    if (*child == 0 && storm_signal) {
        start_storm(SIGURG);
        aim();
    }
    return *child == 0;
}

#define EXECUTES(child, call) (in_child(&(child)) ? (call, _exit(errno), false) : exits_well(child))

static void check_programs(void)
{
    char *argv[] = {"true", NULL};
    pid_t child;
    FILE *output;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, "output", O_WRONLY | O_CREAT, 0644);
    CHECK_SOME(EXECUTES(child, execve("/bin/true", argv, environ)));
    CHECK_SOME(EXECUTES(child, execv("/bin/true", argv)));
    CHECK_SOME(EXECUTES(child, execvp("true", argv)));
    CHECK_SOME(EXECUTES(child, execvpe("true", argv, environ)));
    CHECK_SOME(EXECUTES(child, execl("/bin/true", "true", NULL)));
    CHECK_SOME(EXECUTES(child, execlp("true", "true", NULL)));
    CHECK_SOME(EXECUTES(child, execle("/bin/true", "true", NULL, environ)));
    CHECK_SOME(EXECUTES(child, fexecve(open("/bin/true", O_RDONLY), argv, environ)));
    CHECK_SOME(!posix_spawn(&child, "/bin/true", &actions, NULL, argv, environ) &&
               exits_well(child));
    CHECK_SOME(!posix_spawnp(&child, "true", NULL, NULL, argv, environ) && exits_well(child));
    CHECK_SOME(system(": > output") == 0);
    CHECK_SOME((output = popen(": > output", "r")) && pclose(output) == 0);
    posix_spawn_file_actions_destroy(&actions);
}

static void *check_all(void *unused)
{
    check_opening();
    check_temporary_files();
    check_entries();
    check_metadata();
    check_listing();
    check_databases();
    check_terminals();
    check_sockets();
    check_names();
    check_system_v();
    check_own_process();
    check_programs();
    return unused;
}

static void check_on_a_small_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    if (pthread_attr_setstacksize(&attributes, 64 << 10) != 0 ||
        pthread_create(&thread, &attributes, check_all, NULL) != 0)
        abort();
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    const char *manner = argc > 2 ? argv[2] : "";
    rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
    if (mkdir("tree", 0755) || mkdir("tree/branch", 0755) || mkfifo("fifo", 0644) ||
        close(creat("tree/branch/leaf", 0644)) || close(creat("file", 0644)))
        report("setting up");

    if (strcmp(manner, "storm") == 0)
        start_storm(SIGALRM);
    if (strcmp(manner, "interrupts") == 0)
        start_storm(SIGINT);
    if (strcmp(manner, "undumpable") == 0 && prctl(PR_SET_DUMPABLE, 0) != 0)
        report("prctl");
    if (strcmp(manner, "small-stack") == 0)
        check_on_a_small_stack();
    else
        check_all(NULL);

    if (storm_signal && (timer_delete(timer) != 0 || !ticks))
        report("the storm");
    printf("%d checked, %d failed\n", checked, failed);
    return failed != 0;
}
