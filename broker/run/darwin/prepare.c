/* What a launch makes before the command is forked, and takes away again. */
#include "broker/run/plan.h"

bool plan_prepare(struct plan *plan, struct failure *failure)
{
    if (!places_make(&plan->places, failure) ||
        !persona_make(&plan->persona, plan->policy, failure))
        return false;
    if (!plan->options->command)
        return true;
    if (!plan_open_record(plan, failure))
        return false;
    environment_build(plan);
    return true;
}

void plan_clean_up(struct plan *plan, bool started)
{
    places_remove_temporary(&plan->places);
    if (started) {
        record_prune(plan->record);
        return;
    }
    if (plan->record)
        record_discard(plan->record);
    places_unmake(&plan->places);
}

/* Nothing here outlasts plan_clean_up(). */
void plan_release(struct plan *plan)
{
    (void)plan;
}
