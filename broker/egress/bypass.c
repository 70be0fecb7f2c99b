/* NO_PROXY: names with their subdomains, addresses and CIDR blocks, each with an optional port, or
 * `*`. It chooses a route and allows nothing, so an entry that cannot be read is passed over. */
#include "broker/egress/upstream.h"

#include <string.h>

#include "common/scope.h"

static bool block_covers(char *entry, char *slash, struct address address)
{
    struct address block;
    char *end;
    *slash = '\0';
    unsigned long width = strchr(entry, ':') ? 128 : 32;
    unsigned long prefix = strtoul(slash + 1, &end, 10);
    return end > slash + 1 && !*end && prefix <= width && address_parse(entry, &block) &&
           address_in_block(address, block, (unsigned)(prefix + 128 - width));
}

static bool entry_covers(char *entry, const struct site *site)
{
    char *slash = strchr(entry, '/');
    if (slash)
        return !site->name[0] && block_covers(entry, slash, site->endpoint.address);
    if (strcmp(entry, "*") == 0)
        return true;
    entry += strspn(entry, "*.");
    struct site listed;
    if (!site_from_host(entry, 0, &listed) && !site_parse(entry, site->endpoint.port, &listed))
        return false;
    if (listed.endpoint.port && listed.endpoint.port != site->endpoint.port)
        return false;
    if (!listed.name[0])
        return !site->name[0] && address_equal(listed.endpoint.address, site->endpoint.address);
    return strcmp(site->name, listed.name) == 0 || policy_is_subdomain(site->name, listed.name);
}

bool bypass_covers(const char *list, const struct site *site)
{
    AUTO_FREE char *entries = memory_copy(list);
    char *rest = NULL;
    for (char *entry = strtok_r(entries, ", \t", &rest); entry;
         entry = strtok_r(NULL, ", \t", &rest))
        if (entry_covers(entry, site))
            return true;
    return false;
}
