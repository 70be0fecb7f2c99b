#include "broker/policy/outline.h"

#include "broker/policy/model.h"

struct outline policy_outline(const struct policy *policy)
{
    return (struct outline){
        .paths = policy->paths,
        .allow_read_wins_tie = policy->defaults == DEFAULTS_SRT,
        .secluded = role_is_secluded(&policy->role),
        .allows_all_sockets = policy->all_sockets_rule,
    };
}
