#include "broker/judge/judge.h"

#include <errno.h>

#include "broker/policy/roles.h"
#include "common/scope.h"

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
    if (judge->witness)
        judge->witness->asked(question);
    if (!verdict.allowed && judge->recording && policy_overlooks(judge->policy, question)) {
        verdict.allowed = verdict.observed = true;
        verdict.approvable = false;
        return verdict;
    }
    return judge->approvals ? approvals_apply(judge->approvals, policy, &facts, question, verdict)
                            : verdict;
}

/* Returns the masked copy that `*text` now points at, if it needed one. */
static char *hide(const struct judge *judge, const char **text)
{
    char *masked = *text && mask_finds(judge->mask, *text) ? mask_text(judge->mask, *text) : NULL;
    if (masked)
        *text = masked;
    return masked;
}

void judge_record(struct judge *judge, const struct identity *who, enum op op, const char *target,
                  const char *remedy, struct verdict verdict)
{
    if (!judge->recording)
        return;
    const char *program = who->program;
    __attribute__((unused)) AUTO_FREE char *hidden_program = hide(judge, &program);
    __attribute__((unused)) AUTO_FREE char *hidden_target = hide(judge, &target);
    __attribute__((unused)) AUTO_FREE char *hidden_remedy = hide(judge, &remedy);
    __attribute__((unused)) AUTO_FREE char *hidden_rule = hide(judge, &verdict.rule);
    struct event event = {
        .pid = who->pid,
        .program = program,
        .op = op,
        .target = target,
        .allowed = verdict.allowed,
        .rule = verdict.rule,
        .harmless = verdict.harmless,
        .allow_flag = verdict.allow_flag,
    };
    if (verdict.flag_takes_target)
        event.allow_value = remedy ? remedy : target;
    AUTO_FREE char *owner =
        !verdict.allowed && target[0] == '/' ? policy_owners(judge->policy, target) : NULL;
    event.owner = owner;
    if (judge->witness && !judge->witness->recorded(judge->witness->context, who, &event, verdict))
        return;
    if (verdict.observed)
        event.rule = "denied, but let through by --observe";
    record_event(judge->record, &event);
    if (!verdict.allowed && judge->denied)
        judge->denied(judge->clerk, &event);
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
