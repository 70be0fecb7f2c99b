#include "broker/judge/judge.h"

#include <errno.h>

static enum presence find_presence(void *context, const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT ? PRESENCE_ABSENT : PRESENCE_FOREIGN;
    return owned_has(context, &status) ? PRESENCE_OWN : PRESENCE_FOREIGN;
}

const struct policy *judge_host_policy(struct judge *judge)
{
    const struct policy *hosts = judge->hosts;
    return hosts ? hosts : judge->policy;
}

struct verdict judge_decide(struct judge *judge, const struct question *question)
{
    bool about_hosts = question->op == OP_LOOKUP || (question->op == OP_CONNECT && !question->path);
    const struct policy *policy = about_hosts ? judge_host_policy(judge) : judge->policy;
    const struct facts facts = {find_presence, judge->owned};
    struct verdict verdict = policy_decide(policy, &facts, question);
    return judge->approvals ? approvals_apply(judge->approvals, policy, &facts, question, verdict)
                            : verdict;
}

void judge_record(struct judge *judge, const struct identity *who, enum op op, const char *target,
                  const char *remedy, struct verdict verdict)
{
    if (!judge->recording)
        return;
    struct event event = {
        .pid = who->pid,
        .program = who->program,
        .op = op,
        .target = target,
        .allowed = verdict.allowed,
        .rule = verdict.rule,
        .harmless = verdict.harmless,
        .allow_flag = verdict.allow_flag,
    };
    if (verdict.flag_takes_target)
        event.allow_value = remedy ? remedy : target;
    record_event(judge->record, &event);
}

struct answer judge_refuse(struct judge *judge, struct caller *caller, enum op op,
                           const char *target, struct verdict verdict, int error)
{
    judge_record(judge, caller_identity(caller), op, target, NULL, verdict);
    return answer_errno(error);
}

struct answer judge_refuse_unreadable(struct judge *judge, const struct request *request)
{
    struct verdict verdict = verdict_fixed(
        "the program is non-dumpable, so the kernel hides its arguments from the broker", false);
    return judge_refuse(judge, request->caller, OP_CALL, call_form_of(request->syscall)->name,
                        verdict, EACCES);
}
