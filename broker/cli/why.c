/* postern why: the verdict that a run would get, from the code that would give it. */
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>

#include "broker/cli/assemble.h"
#include "broker/cli/cli.h"
#include "broker/policy/asking.h"
#include "broker/policy/roles.h"
#include "broker/record/buffer.h"
#include "broker/record/text.h"
#include "broker/run/state.h"
#include "broker/settings/destination.h"
#include "common/path.h"
#include "common/scope.h"

struct inquiry {
    const struct run_options *options;
    struct inspection *inspection;
    char *const *operands; /* after the operation's name */

    struct verdict verdict;
    char *target;
    char *remedy; /* the value for the verdict's flag, if not the target */
    char *owner;  /* the other roles whose territory a denied path lies in */
    struct strings notes;
};

static void inquiry_clear(struct inquiry *inquiry)
{
    run_inspection_free(inquiry->inspection);
    free(inquiry->target);
    free(inquiry->remedy);
    free(inquiry->owner);
    strings_clear(&inquiry->notes);
}

/* ---- Asking ---- */

/* Rules take ~ even in quotes, so a question does too. */
static char *expand_home(const char *path)
{
    AUTO_FREE char *home = path_within(path, "~") ? state_home() : NULL;
    return home ? memory_format("%s%s", home, path + 1) : memory_copy(path);
}

static bool ask_path(struct inquiry *inquiry, enum op op, const char *operand)
{
    AUTO_FREE char *path = expand_home(operand);
    inquiry->verdict = run_inspect_question(
        inquiry->inspection, (struct question){.op = op, .path = path}, &inquiry->target);
    if (!inquiry->verdict.allowed)
        inquiry->owner = policy_owners(run_inspected_policy(inquiry->inspection), inquiry->target);
    return true;
}

static bool ask_read(struct inquiry *inquiry, struct failure *failure)
{
    (void)failure;
    return ask_path(inquiry, OP_READ, inquiry->operands[0]);
}

static bool ask_write(struct inquiry *inquiry, struct failure *failure)
{
    (void)failure;
    return ask_path(inquiry, OP_WRITE, inquiry->operands[0]);
}

static bool ask_connect(struct inquiry *inquiry, struct failure *failure)
{
    const char *socket = destination_socket(inquiry->operands[0]);
    if (socket && socket[0])
        return ask_path(inquiry, OP_CONNECT, socket);
    struct destination destination;
    if (!destination_parse(inquiry->operands[0], &destination, failure))
        return false;
    inquiry->verdict = destination_decide(inquiry->inspection, &destination);
    inquiry->target = destination_format(&destination, false);
    inquiry->remedy = destination_format(&destination, inquiry->verdict.flag_takes_address);
    if (destination.port_assumed)
        strings_add(&inquiry->notes, memory_format("no port was given, so %u was assumed",
                                                   destination.endpoint.port));
    if (destination.address_assumed)
        strings_add(&inquiry->notes, memory_copy("the name was not looked up; this assumes that it "
                                                 "leads to a public address"));
    return true;
}

static const char *search_path(const struct run_options *options)
{
    const char *path = getenv("PATH");
    for (size_t i = 0; i < options->rule_count; i++)
        if (options->rules[i].kind == RULE_ENV && strncmp(options->rules[i].value, "PATH=", 5) == 0)
            path = options->rules[i].value + 5;
    return path ? path : "/bin:/usr/bin";
}

/* Allocated; NULL if there is none. */
static char *find_program(const struct run_options *options, const char *name)
{
    if (strchr(name, '/'))
        return expand_home(name);
    for (const char *cursor = search_path(options);; cursor++) {
        int length = (int)strcspn(cursor, ":");
        AUTO_FREE char *path =
            memory_format("%.*s/%s", length ? length : 1, length ? cursor : ".", name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return scope_take((void *)&path);
        cursor += length;
        if (!*cursor)
            return NULL;
    }
}

/* A command in one word is split as a --deny-exec rule is, unless a file has that name. */
static void take_command(char *const *operands, struct strings *words)
{
    if (operands[1] || access(operands[0], F_OK) == 0) {
        for (; *operands; operands++)
            strings_add(words, memory_copy(*operands));
        return;
    }
    AUTO_FREE char *line = memory_copy(operands[0]);
    char *rest = NULL;
    for (char *word = strtok_r(line, " \t\n", &rest); word; word = strtok_r(NULL, " \t\n", &rest))
        strings_add(words, memory_copy(word));
}

static bool ask_exec(struct inquiry *inquiry, struct failure *failure)
{
    AUTO_STRINGS struct strings words = {0};
    take_command(inquiry->operands, &words);
    if (!words.count)
        return failure_set(failure, "the command is empty");
    AUTO_FREE char *found = find_program(inquiry->options, words.items[0]);
    const char *program = found ? found : words.items[0];
    struct question question = {
        .op = OP_EXEC, .path = program, .name = program, .arguments = words.items};
    inquiry->verdict = run_inspect_question(inquiry->inspection, question, &inquiry->remedy);
    if (!found)
        strings_add(&inquiry->notes, memory_copy("there is no such program in PATH"));

    struct buffer line = {0};
    buffer_add(&line, found && inquiry->remedy ? inquiry->remedy : program);
    for (size_t i = 1; i < words.count; i++)
        buffer_format(&line, " %s", words.items[i]);
    inquiry->target = buffer_take(&line);
    return true;
}

static const struct operation {
    const char *name;
    const char *operand;
    bool (*ask)(struct inquiry *inquiry, struct failure *failure);
} operations[] = {
    {"read", "a path", ask_read},
    {"write", "a path", ask_write},
    {"connect", "HOST:PORT, a URL or a socket's path", ask_connect},
    {"exec", "a command", ask_exec},
};

/* ---- Answering ---- */

/* Allocated; NULL if no flag would help. */
static char *allowing_flag(const struct inquiry *inquiry)
{
    const struct verdict *verdict = &inquiry->verdict;
    if (verdict->allowed || !verdict->allow_flag)
        return NULL;
    if (!verdict->flag_takes_target)
        return memory_copy(verdict->allow_flag);
    AUTO_FREE char *value = text_shell_word(inquiry->remedy ? inquiry->remedy : inquiry->target);
    return memory_format("%s %s", verdict->allow_flag, value);
}

static void print_text(const struct inquiry *inquiry, const char *operation)
{
    AUTO_FREE char *target = text_printable(inquiry->target);
    AUTO_FREE char *rule = text_printable(inquiry->verdict.rule);
    AUTO_FREE char *flag = allowing_flag(inquiry);
    printf("%s: %s %s\n  rule:  %s\n", inquiry->verdict.allowed ? "allowed" : "denied", operation,
           target, rule);
    if (inquiry->owner)
        printf("  owner: %s\n", inquiry->owner);
    if (flag)
        printf("  allow: %s\n", flag);
    for (size_t i = 0; i < inquiry->notes.count; i++)
        printf("  note:  %s\n", inquiry->notes.items[i]);
}

static void print_json(const struct inquiry *inquiry, const char *operation)
{
    AUTO_FREE char *flag = allowing_flag(inquiry);
    json_t *notes = json_array();
    for (size_t i = 0; i < inquiry->notes.count; i++)
        json_array_append_new(notes, json_string(inquiry->notes.items[i]));
    json_auto_t *report = json_pack("{ss so ss so so so}", "op", operation, "target",
                                    options_text_to_json(inquiry->target), "verdict",
                                    inquiry->verdict.allowed ? "allow" : "deny", "rule",
                                    options_text_to_json(inquiry->verdict.rule), "allow",
                                    options_text_to_json(flag), "notes", notes);
    if (inquiry->owner)
        json_object_set_new(report, "owner", options_text_to_json(inquiry->owner));
    json_dumpf(report, stdout, JSON_ENSURE_ASCII);
    printf("\n");
}

static int answer(struct flags *flags, const struct operation *operation, char *const *operands)
{
    __attribute__((cleanup(inquiry_clear))) struct inquiry inquiry = {.options = &flags->run,
                                                                      .operands = operands};
    struct failure failure;
    if (!assemble_options(flags, &failure))
        return cli_refuse("%s", failure.message);
    inquiry.inspection = run_inspect(&flags->run, &failure);
    if (!inquiry.inspection || !operation->ask(&inquiry, &failure))
        return cli_refuse("%s", failure.message);
    if (policy_may_ask(run_inspected_policy(inquiry.inspection), &inquiry.verdict))
        strings_add(&inquiry.notes, memory_copy("a run may wait, and ask for approval"));
    if (flags->run.unconfined)
        inquiry.verdict = (struct verdict){
            .allowed = true,
            .rule = options_keep(&flags->run, memory_format("a run would be UNCONFINED: %s",
                                                            flags->run.unconfined))};
    (flags->json ? print_json : print_text)(&inquiry, operation->name);
    return cli_finish(inquiry.verdict.allowed ? 0 : 1);
}

/* ---- The command line ---- */

/* flags_parse() stops at an operand, so it is started again there, with the subcommand's name in
 * the operand's place. No flag takes "--" as its value. */
static bool parse(struct flags *flags, int argc, char **argv, struct strings *operands,
                  struct failure *failure)
{
    AUTO_FREE char **words = memory_new((size_t)(argc + 1) * sizeof *words);
    memcpy(words, argv, (size_t)argc * sizeof *words);
    int next = 0;
    for (;;) {
        if (!flags_parse(flags, argc - next, words + next, failure))
            return false;
        next = (int)(flags->run.command - words);
        if (next == argc || strcmp(words[next - 1], "--") == 0)
            break;
        strings_add(operands, memory_copy(words[next]));
        words[next] = argv[0];
    }
    while (next < argc)
        strings_add(operands, memory_copy(words[next++]));
    flags->run.command = argv + argc;
    return true;
}

static const struct operation *find_operation(const struct strings *operands,
                                              struct failure *failure)
{
    const struct operation *found = NULL;
    for (size_t i = 0; operands->count && i < COUNT_OF(operations); i++)
        if (strcmp(operands->items[0], operations[i].name) == 0)
            found = &operations[i];
    if (!operands->count)
        failure_set(failure, "nothing was asked; try postern why write ~/.bashrc");
    else if (!found)
        failure_set(failure, "unknown operation '%s'; expected read, write, connect or exec",
                    operands->items[0]);
    else if (operands->count < 2 || !operands->items[1][0])
        failure_set(failure, "why %s needs %s", found->name, found->operand);
    else if (operands->count > 2 && found->ask != ask_exec)
        failure_set(failure, "why %s takes one target, but got '%s' and '%s'", found->name,
                    operands->items[1], operands->items[2]);
    else
        return found;
    return NULL;
}

static int why_main(int argc, char **argv)
{
    __attribute__((cleanup(flags_clear))) struct flags flags = {
        .groups = FLAGS_LAUNCH | FLAGS_MANIFEST | FLAGS_REPORT};
    AUTO_STRINGS struct strings operands = {0};
    struct failure failure;
    if (!parse(&flags, argc, argv, &operands, &failure)) {
        bool in_command = operands.count > 1 && strcmp(operands.items[0], "exec") == 0;
        return cli_refuse("%s%s", failure.message,
                          in_command ? " (put -- before a command that has options)" : "");
    }
    if (flags.help)
        return cli_help(&cli_why);
    const struct operation *operation = find_operation(&operands, &failure);
    return operation ? answer(&flags, operation, operands.items + 1)
                     : cli_refuse("%s", failure.message);
}

const struct subcommand cli_why = {
    .name = "why",
    .purpose = "say whether a run could read, write, connect or exec, and by which rule",
    .help = "usage: postern why read|write PATH [--json] [run's options]\n"
            "       postern why connect HOST:PORT|URL|SOCKET [--json] [run's options]\n"
            "       postern why exec [--json] [run's options] [--] COMMAND [ARG...]\n"
            "\n"
            "Gives the verdict that a new run would get, the rule behind it, and the flag that\n"
            "would allow it. Nothing is opened, run or looked up: a name that --add-host does\n"
            "not give is taken to lead to a public address. Options may stand anywhere before --.\n"
            "\n"
            "exit status: 0 allowed; 1 denied; 125 bad usage or a bad policy.\n"
            "\n"
            "examples:\n"
            "  postern why write ~/.bashrc\n"
            "  postern why read .env -p ci.json\n"
            "  postern why write api/main.c --role web\n"
            "  postern why connect https://example.org/ -n '*.example.org'\n"
            "  postern why connect udp://192.0.2.1:53\n"
            "  postern why exec --deny-exec 'git push' -- git -C app push\n",
    .main = why_main,
};
