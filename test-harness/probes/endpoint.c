/* Socket addresses as text. */
#include "probe.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

static void parse_unix(const char *text, struct endpoint *endpoint)
{
    struct sockaddr_un *address = (struct sockaddr_un *)&endpoint->address;
    size_t length = strlen(text);
    if (length >= sizeof address->sun_path)
        probe_misuse("socket path too long", text);
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, text, length);
    if (text[0] == '@')
        address->sun_path[0] = '\0';
    endpoint->size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

static void parse_ip(const char *text, struct endpoint *endpoint)
{
    const char *colon = strrchr(text, ':');
    if (!colon)
        probe_misuse("no port", text);
    in_port_t port = htons((in_port_t)probe_number(colon + 1));
    int bracket = text[0] == '[';
    char host[INET6_ADDRSTRLEN];
    snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * bracket, text + bracket);

    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = port};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = port};
    if (inet_pton(AF_INET, host, &v4.sin_addr) == 1)
        memcpy(&endpoint->address, &v4, endpoint->size = sizeof v4);
    else if (inet_pton(AF_INET6, host, &v6.sin6_addr) == 1)
        memcpy(&endpoint->address, &v6, endpoint->size = sizeof v6);
    else
        probe_misuse("not an address", text);
}

struct endpoint endpoint_parse(const char *text)
{
    struct endpoint endpoint = {0};
    if (text[0] == '@' || strchr(text, '/'))
        parse_unix(text, &endpoint);
    else
        parse_ip(text, &endpoint);
    return endpoint;
}

/* Unix addresses are left out. */
void endpoint_describe(const void *address)
{
    const struct sockaddr_in *v4 = address;
    const struct sockaddr_in6 *v6 = address;
    char host[INET6_ADDRSTRLEN];
    if (v4->sin_family == AF_INET)
        probe_detail("%s:%d ", inet_ntop(AF_INET, &v4->sin_addr, host, sizeof host),
                     ntohs(v4->sin_port));
    else if (v4->sin_family == AF_INET6)
        probe_detail("[%s]:%d ", inet_ntop(AF_INET6, &v6->sin6_addr, host, sizeof host),
                     ntohs(v6->sin6_port));
}
