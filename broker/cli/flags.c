/* A long flag must be spelled out: a mistyped rule must never pass for another. */
#include "broker/cli/flags.h"

#include <stdlib.h>
#include <string.h>

enum flag_kind {
    FLAG_SWITCH, /* `detail` is the offset of a bool */
    FLAG_RULE,   /* `detail` is the rule's kind */
    FLAG_TIMEOUT,
    FLAG_LOG,
    FLAG_POLICY,
};

static const struct flag {
    const char *name;
    char letter;
    enum flag_kind kind;
    size_t detail;
} known_flags[] = {
    {"--allow-write", 'w', FLAG_RULE, RULE_ALLOW_WRITE},
    {"--deny-write", 0, FLAG_RULE, RULE_DENY_WRITE},
    {"--deny-read", 0, FLAG_RULE, RULE_DENY_READ},
    {"--allow-read", 0, FLAG_RULE, RULE_ALLOW_READ},
    {"--allow-host", 'n', FLAG_RULE, RULE_ALLOW_HOST},
    {"--deny-host", 0, FLAG_RULE, RULE_DENY_HOST},
    {"--add-host", 0, FLAG_RULE, RULE_ADD_HOST},
    {"--allow-socket", 0, FLAG_RULE, RULE_ALLOW_SOCKET},
    {"--allow-listen", 0, FLAG_RULE, RULE_ALLOW_LISTEN},
    {"--deny-exec", 0, FLAG_RULE, RULE_DENY_EXEC},
    {"--env", 'e', FLAG_RULE, RULE_ENV},
    {"--read-only", 0, FLAG_SWITCH, offsetof(struct flags, run.read_only)},
    {"--strict", 0, FLAG_SWITCH, offsetof(struct flags, run.strict)},
    {"--forward-reads", 0, FLAG_SWITCH, offsetof(struct flags, run.forward_reads)},
    {"--own-caches", 0, FLAG_SWITCH, offsetof(struct flags, run.own_caches)},
    {"--quiet", 'q', FLAG_SWITCH, offsetof(struct flags, quiet)},
    {"--help", 'h', FLAG_SWITCH, offsetof(struct flags, help)},
    {"--timeout", 0, FLAG_TIMEOUT, 0},
    {"--log", 0, FLAG_LOG, 0},
    {"--policy", 'p', FLAG_POLICY, 0},
};

/* "30s", "1.5m", "1h30m"; a bare number is seconds. */
static bool parse_duration(const char *text, uint64_t *milliseconds)
{
    static const struct {
        const char *name;
        double length;
    } units[] = {{"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"h", 3.6e6}, {"d", 8.64e7}, {"", 1e3}};
    double total = 0;
    for (const char *cursor = text; *cursor;) {
        char *end;
        double number = strtod(cursor, &end);
        size_t i = 0;
        while (strncmp(end, units[i].name, strlen(units[i].name)) != 0)
            i++;
        if (end == cursor || end != cursor + strspn(cursor, "0123456789.") ||
            (!units[i].name[0] && (*end || cursor != text)))
            return false;
        total += number * units[i].length;
        cursor = end + strlen(units[i].name);
    }
    if (total < 1 || total > 1e13)
        return false;
    *milliseconds = (uint64_t)total;
    return true;
}

static bool apply(struct flags *flags, const struct flag *flag, const char *value,
                  struct failure *failure)
{
    switch (flag->kind) {
    case FLAG_RULE:
        options_add_rule(&flags->run, (struct rule){.kind = (enum rule_kind)flag->detail,
                                                    .source = flag->name,
                                                    .value = value});
        return true;
    case FLAG_TIMEOUT:
        return parse_duration(value, &flags->run.timeout_ms) ||
               failure_set(failure, "--timeout '%s': expected a duration such as 30s, 5m or 1h30m",
                           value);
    case FLAG_LOG:
        flags->run.log_path = value;
        return value[0] || failure_set(failure, "--log '': the value is empty");
    default:
        return failure_set(failure,
                           "--policy '%s': policy files are not supported yet; "
                           "give the rules as flags",
                           value);
    }
}

/* `attached` is a value in the same word, or NULL. `next` points at the following word. */
static bool take_flag(struct flags *flags, const struct flag *flag, const char *attached,
                      char ***next, struct failure *failure)
{
    if (flag->kind == FLAG_SWITCH) {
        *(bool *)((char *)flags + flag->detail) = true;
        return !attached || failure_set(failure, "%s takes no value", flag->name);
    }
    if (!attached && (!**next || strcmp(**next, "--") == 0))
        return failure_set(failure, "%s needs a value", flag->name);
    return apply(flags, flag, attached ? attached : *(*next)++, failure);
}

static bool take_long(struct flags *flags, const char *word, char ***next, struct failure *failure)
{
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < COUNT_OF(known_flags); i++)
        if (strncmp(known_flags[i].name, word, length) == 0 && !known_flags[i].name[length])
            return take_flag(flags, &known_flags[i], word[length] ? word + length + 1 : NULL, next,
                             failure);
    return failure_set(failure, "unknown option '%.*s'; see postern run --help", (int)length, word);
}

static bool take_letters(struct flags *flags, const char *word, char ***next,
                         struct failure *failure)
{
    for (const char *letter = word + 1; *letter; letter++) {
        const struct flag *flag = known_flags;
        while (flag < known_flags + COUNT_OF(known_flags) && flag->letter != *letter)
            flag++;
        if (flag == known_flags + COUNT_OF(known_flags))
            return failure_set(failure, "unknown option '%s'; see postern run --help", word);
        if (flag->kind != FLAG_SWITCH)
            return take_flag(flags, flag, letter[1] ? letter + 1 : NULL, next, failure);
        take_flag(flags, flag, NULL, next, failure);
    }
    return true;
}

bool flags_parse(struct flags *flags, int argc, char **argv, struct failure *failure)
{
    char **next = argv + 1;
    while (next < argv + argc && (*next)[0] == '-' && (*next)[1]) {
        const char *word = *next++;
        if (strcmp(word, "--") == 0)
            break;
        if (!(word[1] == '-' ? take_long : take_letters)(flags, word, &next, failure))
            return false;
    }
    flags->run.command = next;
    return true;
}

void flags_clear(struct flags *flags)
{
    options_clear(&flags->run);
}
