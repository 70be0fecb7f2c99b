/* Reading host names and host rules as people write them. */
#include "broker/policy/model.h"

#include <ctype.h>
#include <dlfcn.h>
#include <idn2.h>
#include <string.h>
#include <strings.h>

#include "common/platform.h"
#include "common/scope.h"

enum {
    NAME_LENGTH_MAX = 253,
    LABEL_LENGTH_MAX = 63
};

static const char digits[] = "0123456789";

static bool is_ascii(const char *text)
{
    for (; *text; text++)
        if (*text & 0x80)
            return false;
    return true;
}

static bool has_valid_labels(const char *name)
{
    for (;;) {
        size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (!length || length > LABEL_LENGTH_MAX)
            return false;
        /* No name ends in a number: resolvers would read "127.1" or "0x7f000001" as an address. */
        if (!name[length])
            return strspn(name, digits) < length && strncmp(name, "0x", 2) != 0;
        if (name[length] != '.')
            return false;
        name += length + 1;
    }
}

/* Loaded on first use: few runs see such a name, and every run would pay for the library. */
static bool encode_international(const char *text, char **encoded)
{
    static void *_Atomic library;
    AUTO_FREE char *file = library ? NULL : platform_library("libidn2", 0);
    if (file)
        library = dlopen(file, RTLD_LAZY);
    __typeof__(idn2_to_ascii_8z) *encode = library ? dlsym(library, "idn2_to_ascii_8z") : NULL;
    return encode && encode(text, encoded, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) == IDN2_OK;
}

bool policy_canonical_name(const char *text, char name[HOST_NAME_SIZE])
{
    AUTO_FREE char *encoded = NULL;
    if (!is_ascii(text)) {
        if (!encode_international(text, &encoded))
            return false;
        text = encoded;
    }
    size_t length = strlen(text);
    if (length && text[length - 1] == '.')
        length--;
    if (length > NAME_LENGTH_MAX)
        return false;
    for (size_t i = 0; i < length; i++)
        name[i] = (char)tolower((unsigned char)text[i]);
    name[length] = '\0';
    return has_valid_labels(name);
}

static bool parse_number(const char *text, unsigned low, unsigned high, unsigned *number)
{
    size_t length = strspn(text, digits);
    if (!length || length > 5 || text[length])
        return false;
    *number = (unsigned)strtoul(text, NULL, 10);
    return low <= *number && *number <= high;
}

uint16_t policy_scheme_port(const char *scheme)
{
    static const struct {
        const char *name;
        uint16_t port;
    } schemes[] = {{"https", 443}, {"http", 80}, {"wss", 443},
                   {"ws", 80},     {"ssh", 22},  {"git", 9418}};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (strcasecmp(scheme, schemes[i].name) == 0)
            return schemes[i].port;
    return 0;
}

/* Cuts a leading scheme, and the slash that ends a pasted URL. */
static bool take_scheme(char **text, struct host_rule *rule, struct failure *failure)
{
    char *end = strstr(*text, "://");
    if (!end)
        return true;
    *end = '\0';
    rule->port = policy_scheme_port(*text);
    rule->datagram = strcasecmp(*text, "udp") == 0;
    if (!rule->port && !rule->datagram && strcasecmp(*text, "tcp") != 0)
        return failure_set(failure, "unknown scheme; write HOST:PORT");
    *text = end + 3;

    char *slash = rule->port ? strchr(*text, '/') : NULL;
    if (slash && slash[1])
        return failure_set(failure, "a rule covers a whole host, so it cannot have a path");
    if (slash)
        *slash = '\0';
    return true;
}

static bool take_port(char *text, struct host_rule *rule, struct failure *failure)
{
    char *bracket = strchr(text, ']');
    char *colon = strchr(bracket ? bracket : text, ':');
    /* A bare IPv6 block can be told from its port, which follows the prefix length. */
    char *slash = strchr(text, '/');
    if (slash && colon && colon < slash && strchr(colon + 1, ':'))
        colon = strchr(slash, ':');
    if (!colon)
        return true;
    if (strchr(colon + 1, ':'))
        return failure_set(failure, "write an IPv6 address in brackets, as in [::1]:8080");
    unsigned port;
    if (!parse_number(colon + 1, 1, UINT16_MAX, &port))
        return failure_set(failure, "the port must be a number from 1 to 65535");
    rule->port = (uint16_t)port;
    *colon = '\0';
    return true;
}

/* "[::1]" and "[fd00::]/8" lose their brackets. */
static void drop_brackets(char *text)
{
    char *closing = text[0] == '[' ? strchr(text, ']') : NULL;
    if (!closing || (closing[1] && closing[1] != '/'))
        return;
    memmove(closing, closing + 1, strlen(closing));
    memmove(text, text + 1, strlen(text));
}

static bool parse_block(char *text, struct host_rule *rule, struct failure *failure)
{
    drop_brackets(text);
    char *slash = strchr(text, '/');
    if (slash)
        *slash = '\0';
    if (!address_parse(text, &rule->block))
        return failure_set(failure, "not a host name, an address or a CIDR block");

    unsigned width = strchr(text, ':') ? 128 : 32;
    unsigned prefix = width;
    if (slash && !parse_number(slash + 1, 0, width, &prefix))
        return failure_set(failure, "the prefix length must be a number from 0 to %u", width);
    rule->kind = HOST_BLOCK;
    rule->prefix = prefix + 128 - width;
    return true;
}

static bool parse_host(struct policy *policy, char *text, struct host_rule *rule,
                       struct failure *failure)
{
    char name[HOST_NAME_SIZE];
    bool subdomains = strncmp(text, "*.", 2) == 0;
    if (strcmp(text, "*") == 0) {
        rule->kind = HOST_ANY;
    } else if (policy_canonical_name(subdomains ? text + 2 : text, name)) {
        rule->kind = subdomains                       ? HOST_SUBDOMAINS
                     : strcmp(name, "localhost") == 0 ? HOST_LOOPBACK
                                                      : HOST_NAME;
        rule->name = policy_keep(policy, memory_copy(name));
    } else if (strchr(text, '*')) {
        return failure_set(failure, "a wildcard is either * or *.NAME");
    } else {
        return parse_block(text, rule, failure);
    }
    return true;
}

static bool parse_rule(struct policy *policy, char *text, struct host_rule *rule,
                       struct failure *failure)
{
    return take_scheme(&text, rule, failure) && take_port(text, rule, failure) &&
           parse_host(policy, text, rule, failure);
}

static bool parse_listener(struct policy *policy, char *text, struct host_rule *rule,
                           struct failure *failure)
{
    if (!parse_rule(policy, text, rule, failure))
        return false;
    if (rule->kind == HOST_NAME || rule->kind == HOST_SUBDOMAINS)
        return failure_set(failure, "expected ADDRESS[:PORT], such as 0.0.0.0:8080");
    /* Listening on one address is less than listening on all. The IPv6 wildcard spans both. */
    if (rule->kind == HOST_BLOCK && rule->prefix == 128 &&
        address_classify(rule->block) == ADDRESS_UNSPECIFIED) {
        rule->prefix = 96;
        if (!address_is_ipv4(rule->block))
            rule->kind = HOST_ANY;
    }
    return true;
}

static bool parse_fixed(struct policy *policy, char *text, struct host_rule *rule,
                        struct failure *failure)
{
    char name[HOST_NAME_SIZE];
    char *colon = strchr(text, ':');
    if (!colon)
        return failure_set(failure, "expected NAME:ADDRESS");
    *colon = '\0';
    if (!policy_canonical_name(text, name))
        return failure_set(failure, "what stands before the colon is not a host name");
    drop_brackets(colon + 1);
    if (!address_parse(colon + 1, &rule->block))
        return failure_set(failure, "what follows the name is not an IP address");
    rule->name = policy_keep(policy, memory_copy(name));
    return true;
}

bool host_rules_add(struct policy *policy, const struct rule *rule, const char *text,
                    struct failure *failure)
{
    AUTO_FREE char *value = memory_copy(rule->value);
    struct host_rule parsed = {.text = text};
    struct host_rules *list = &policy->allowed_hosts;
    bool valid;
    if (rule->kind == RULE_ADD_HOST) {
        list = &policy->fixed_hosts;
        valid = parse_fixed(policy, value, &parsed, failure);
    } else if (rule->kind == RULE_ALLOW_LISTEN) {
        list = &policy->listeners;
        valid = parse_listener(policy, value, &parsed, failure);
    } else if (rule->kind == RULE_DENY_RESOLVED || rule->kind == RULE_GUARD_BLOCK) {
        list = &policy->barred_to_names;
        valid = parse_block(value, &parsed, failure);
    } else {
        list = rule->kind == RULE_DENY_HOST ? &policy->denied_hosts : list;
        valid = parse_rule(policy, value, &parsed, failure);
    }
    if (valid) {
        policy->denies_addresses |= rule->kind == RULE_DENY_RESOLVED ||
                                    (rule->kind == RULE_DENY_HOST && parsed.kind == HOST_BLOCK);
        list->items = memory_grow(list->items, list->count, sizeof parsed);
        list->items[list->count++] = parsed;
    }
    return valid;
}
