/* Which of a name's addresses may be dialled, and in what order. */
#include "broker/egress/egress.h"

#include <string.h>

/* So that a family with no route cannot use up the time. */
static void alternate_families(struct lookup *lookup)
{
    struct address *addresses = lookup->addresses;
    for (size_t i = 1; i < lookup->count; i++) {
        size_t other = i;
        while (other < lookup->count &&
               address_is_ipv4(addresses[other]) == address_is_ipv4(addresses[i - 1]))
            other++;
        if (other == lookup->count)
            return;
        struct address moved = addresses[other];
        memmove(addresses + i + 1, addresses + i, (other - i) * sizeof moved);
        addresses[i] = moved;
    }
}

struct vetted vet_addresses(egress_decider *decide, void *context, const char *name,
                            const struct lookup *found, uint16_t port)
{
    struct vetted vetted = {.verdict.allowed = true};
    for (size_t i = 0; i < found->count; i++) {
        struct question question = {
            .op = OP_CONNECT,
            .endpoint = {address_as_dialled(found->addresses[i]), port, false},
            .names = &(struct host_names){NULL, name}};
        struct verdict verdict = decide(context, &question);
        if (verdict.allowed) {
            lookup_add(&vetted.allowed, question.endpoint.address);
        } else if (vetted.verdict.allowed) {
            vetted.verdict = verdict;
            vetted.denied = question.endpoint;
        }
    }
    alternate_families(&vetted.allowed);
    return vetted;
}
