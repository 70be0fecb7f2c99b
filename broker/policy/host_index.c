/* Host rules, sorted so that finding those about a name or an address takes a few searches however
 * many there are. */
#include "broker/policy/model.h"

#include <stdlib.h>
#include <string.h>

static struct address masked(struct address address, unsigned prefix)
{
    for (unsigned i = prefix / 8; i < sizeof address.bytes; i++)
        address.bytes[i] &= i == prefix / 8 ? (uint8_t)(0xff00 >> prefix % 8) : 0;
    return address;
}

static int compare_keys(const struct host_rule *left, const struct host_rule *right)
{
    if (left->kind != right->kind)
        return (int)left->kind - (int)right->kind;
    if (left->kind == HOST_NAME || left->kind == HOST_SUBDOMAINS)
        return strcmp(left->name, right->name);
    if (left->kind != HOST_BLOCK || left->prefix != right->prefix)
        return left->kind != HOST_BLOCK ? 0 : (int)left->prefix - (int)right->prefix;
    struct address blocks[] = {masked(left->block, left->prefix),
                               masked(right->block, right->prefix)};
    return memcmp(&blocks[0], &blocks[1], sizeof blocks[0]);
}

static int compare_rules(const void *left, const void *right)
{
    const struct host_rule *rules[] = {left, right};
    int order = compare_keys(rules[0], rules[1]);
    return order ? order : rules[0]->position < rules[1]->position ? -1 : 1;
}

void host_index_build(struct host_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        rules->items[i].position = i;
        if (rules->items[i].kind == HOST_BLOCK)
            rules->has_prefix[rules->items[i].prefix] = true;
    }
    if (rules->count)
        qsort(rules->items, rules->count, sizeof *rules->items, compare_rules);
}

static const struct host_rule *find(const struct host_rules *rules, struct host_rule key,
                                    struct host_test test)
{
    size_t low = 0;
    for (size_t high = rules->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_keys(&rules->items[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < rules->count && compare_keys(&rules->items[low], &key) == 0; low++)
        if (test.passes(&rules->items[low], test.context))
            return &rules->items[low];
    return NULL;
}

const struct host_rule *host_index_find_name(const struct host_rules *rules, const char *name,
                                             struct host_test test)
{
    const struct host_rule *found =
        find(rules, (struct host_rule){.kind = HOST_NAME, .name = name}, test);
    for (const char *dot = strchr(name, '.'); dot && !found; dot = strchr(dot + 1, '.'))
        found = find(rules, (struct host_rule){.kind = HOST_SUBDOMAINS, .name = dot + 1}, test);
    return found || policy_is_localhost(name)
               ? found
               : find(rules, (struct host_rule){.kind = HOST_ANY}, test);
}

struct in_block {
    struct address address;
    struct host_test test;
};

/* A short IPv6 prefix shares its key with IPv4-mapped addresses, but does not cover them. */
static bool passes_in_block(const struct host_rule *rule, void *context)
{
    const struct in_block *search = context;
    return address_in_block(search->address, rule->block, rule->prefix) &&
           search->test.passes(rule, search->test.context);
}

const struct host_rule *host_index_find_address(const struct host_rules *rules,
                                                struct address address, struct host_test test)
{
    const struct host_rule *found = NULL;
    struct host_test in_block = {passes_in_block, &(struct in_block){address, test}};
    for (unsigned prefix = COUNT_OF(rules->has_prefix); prefix-- > 0 && !found;)
        if (rules->has_prefix[prefix])
            found = find(rules,
                         (struct host_rule){.kind = HOST_BLOCK, .block = address, .prefix = prefix},
                         in_block);
    enum address_class kind = address_classify(address);
    if (found || kind > ADDRESS_LOOPBACK)
        return found;
    return find(rules,
                (struct host_rule){.kind = kind == ADDRESS_LOOPBACK ? HOST_LOOPBACK : HOST_ANY},
                test);
}
