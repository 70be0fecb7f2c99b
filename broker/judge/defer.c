/* Calls that wait for an approval. A handler never waits: it holds locks, and what it has resolved
 * would be stale afterwards. It fails the call, unrecorded, and leaves a note for its own thread.
 * The router finds the note, waits, and serves the request again from the start. */
#include "broker/judge/judge.h"

#include <netdb.h>

static _Thread_local struct petition *deferred;

bool judge_defer(struct judge *judge, const struct plea *plea, struct verdict *verdict)
{
    if (!judge->approvals || !judge->recording)
        return false;
    deferred = approvals_ask(judge->approvals, plea, verdict);
    return deferred;
}

struct petition *judge_take_deferred(void)
{
    struct petition *petition = deferred;
    deferred = NULL;
    return petition;
}

bool judge_await(struct judge *judge, const struct request *request, struct answer *answer)
{
    struct petition *petition = judge->approvals ? judge_take_deferred() : NULL;
    if (!petition)
        return false;
    int error = approvals_wait(judge->approvals, petition, request->caller);
    if (error)
        *answer = answer_errno(request->call == CALL_LOOKUP ? EAI_AGAIN : error);
    return !error;
}
