/* fetch HOST PORT: prints the last line of the server's answer to GET /page. */
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_ADDRCONFIG};
    struct addrinfo *found;
    if (argc != 3 || getaddrinfo(argv[1], argv[2], &hints, &found) != 0)
        return 2;
    int fd = socket(found->ai_family, found->ai_socktype, found->ai_protocol);
    if (connect(fd, found->ai_addr, found->ai_addrlen) != 0) {
        perror("connect");
        return 1;
    }
    dprintf(fd, "GET /page HTTP/1.0\r\n\r\n");
    char line[256] = "";
    for (FILE *answer = fdopen(fd, "r"); fgets(line, sizeof line, answer);)
        continue;
    return fputs(line, stdout) < 0;
}
