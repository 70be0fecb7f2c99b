/* Command rules: 'PROGRAM [WORD...]'. */
#include "broker/policy/model.h"

#include <string.h>

#include "common/path.h"
#include "common/scope.h"

enum {
    WORDS_MAX = 32
};

/* A program given by path stands for the file that it resolves to. */
static char *spell_program(const struct policy *policy, const char *directory, const char *word)
{
    if (!strchr(word, '/'))
        return memory_copy(word);
    char *path = word[0] == '/'                ? memory_copy(word)
                 : strncmp(word, "~/", 2) == 0 ? path_join(policy->home, word + 2)
                                               : path_join(directory, word);
    char *real = realpath(path, NULL);
    if (real)
        scope_replace(&path, real);
    return path;
}

bool commands_add(struct policy *policy, const struct rule *rule, const char *text,
                  struct failure *failure)
{
    AUTO_FREE char *value = memory_copy(rule->value);
    struct strings words = {0};
    char *rest = NULL;
    for (char *word = strtok_r(value, " \t\n", &rest); word; word = strtok_r(NULL, " \t\n", &rest))
        strings_add(&words,
                    words.count ? memory_copy(word) : spell_program(policy, rule->directory, word));
    if (!words.count || words.count > WORDS_MAX) {
        strings_clear(&words);
        return failure_set(failure, "expected a program and at most %d words", WORDS_MAX - 1);
    }
    policy->commands =
        memory_grow(policy->commands, policy->command_count, sizeof *policy->commands);
    policy->commands[policy->command_count++] = (struct command_rule){words, text};
    return true;
}

bool policy_has_command_rules(const struct policy *policy)
{
    return policy->command_count > 0;
}

static bool program_matches(const char *program, const struct question *question)
{
    if (program[0] == '/')
        return strcmp(program, question->path) == 0;
    return strcmp(program, path_last(question->path)) == 0 ||
           strcmp(program, path_last(question->name)) == 0 ||
           (question->arguments[0] && strcmp(program, path_last(question->arguments[0])) == 0);
}

/* The words must come in order, with only options between them. Which options take a value is not
 * known, so both readings are followed: bit N is set while N words have matched. */
static bool words_match(char *const *words, size_t count, char *const *arguments)
{
    uint64_t positions = 1;
    uint64_t after_option = 0;
    for (; *arguments && !(positions >> count & 1); arguments++) {
        uint64_t next = after_option;
        for (size_t i = 0; i < count; i++)
            if ((positions >> i & 1) && strcmp(words[i], *arguments) == 0)
                next |= UINT64_C(2) << i;
        bool option = (*arguments)[0] == '-';
        after_option = option && !strchr(*arguments, '=') ? positions : 0;
        positions = option ? next | positions : next;
    }
    return positions >> count & 1;
}

struct verdict commands_decide(const struct policy *policy, const struct question *question)
{
    struct verdict verdict = paths_decide_read(policy, question);
    if (!verdict.allowed)
        return verdict;
    char *const *arguments = question->arguments + (question->arguments[0] != NULL);
    for (size_t i = 0; i < policy->command_count; i++) {
        const struct strings *words = &policy->commands[i].words;
        if (program_matches(words->items[0], question) &&
            words_match(words->items + 1, words->count - 1, arguments))
            return verdict_deny(policy->commands[i].text, NULL);
    }
    return verdict_allow("no command rule matches");
}
