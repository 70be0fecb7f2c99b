/* --role, --handoff, and the agent that a command is. */
#include "broker/cli/assemble.h"

#include <string.h>

#include "broker/policy/agents.h"
#include "broker/settings/roles.h"
#include "common/path.h"
#include "common/scope.h"

bool assemble_role(struct flags *flags, struct failure *failure)
{
    struct run_options *options = &flags->run;
    if (!flags->role)
        return true;
    const struct role *role = roles_find(options, flags->role, failure);
    if (role)
        roles_select(options, options, role, "--role");
    return role;
}

bool assemble_persona(struct flags *flags, bool mirrored, struct failure *failure)
{
    struct run_options *options = &flags->run;
    if ((flags->role || flags->handoff) && !options_find(options, RULE_ROLE))
        return failure_set(failure, "%s needs a policy file with \"roles\", and %s",
                           flags->role ? "--role" : "--handoff",
                           mirrored ? "a run that mirrors a session looks for none; give -p"
                                    : "there is no postern.json here or above");
    /* A manifest or a session says exactly what is writable, so nothing is added unasked. */
    const char *program = options->command[0] ? path_last(options->command[0]) : "";
    if (agent_named(program) && !options_find(options, RULE_AGENT) && !flags->manifest && !mirrored)
        options_add_rule(options, (struct rule){.kind = RULE_AGENT,
                                                .source = "the command",
                                                .value = program,
                                                .directory = "/"});
    return true;
}
