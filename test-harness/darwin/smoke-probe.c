/* One act for the smoke suite, through the C library. It prints "ok", or the name of the failure.
 * It is built here because the programs of macOS itself drop the preload. */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int report(int result)
{
    puts(result >= 0 ? "ok" : errno == EACCES ? "EACCES" : strerror(errno));
    return result < 0;
}

static int call(const char *host, const char *port)
{
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int error = getaddrinfo(host, port, &hints, &found);
    if (error) {
        puts(error == EAI_NONAME ? "EAI_NONAME" : gai_strerror(error));
        return 1;
    }
    int status =
        report(connect(socket(AF_INET, SOCK_STREAM, 0), found->ai_addr, found->ai_addrlen));
    freeaddrinfo(found);
    return status;
}

static int call_self(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *any = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, any, size) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, any, &size) != 0 ||
        connect(socket(AF_INET, SOCK_STREAM, 0), any, size) != 0)
        return report(-1);
    return report(accept(listener, NULL, NULL));
}

/* Prints the id of a child that has left its parent and its session. */
static int leave_orphan(void)
{
    int ends[2];
    if (pipe(ends) != 0)
        return report(-1);
    pid_t child = fork();
    if (child == 0) {
        setsid();
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        close(ends[1]);
        sleep(120);
        _exit(0);
    }
    close(ends[1]);
    printf("%d\n", (int)child);
    return child < 0 || read(ends[0], &(char){0}, 1) != 0;
}

int main(int argc, char **argv)
{
    const char *act = argc > 1 ? argv[1] : "";
    if (argc == 3 && strcmp(act, "read") == 0)
        return report(open(argv[2], O_RDONLY));
    if (argc == 3 && strcmp(act, "create") == 0)
        return report(open(argv[2], O_WRONLY | O_CREAT, 0500));
    if (argc == 4 && strcmp(act, "rename") == 0)
        return report(rename(argv[2], argv[3]));
    if (argc == 4 && strcmp(act, "link") == 0)
        return report(link(argv[2], argv[3]));
    if (argc == 4 && strcmp(act, "connect") == 0)
        return call(argv[2], argv[3]);
    if (strcmp(act, "connect-self") == 0)
        return call_self();
    if (strcmp(act, "orphan") == 0)
        return leave_orphan();
    errno = EINVAL;
    return report(-1);
}
