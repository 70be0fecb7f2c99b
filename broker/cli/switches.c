#include "broker/cli/switches.h"

#include <string.h>

static bool take_switch(const struct subcommand *subcommand, const struct cli_switch *switches,
                        const char *word, int *status)
{
    for (; switches->name; switches++) {
        if (strcmp(word, switches->name) == 0 ||
            (switches->letter && strcmp(word, switches->letter) == 0)) {
            *switches->value = true;
            return true;
        }
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        *status = cli_help(subcommand);
    else
        *status = cli_refuse("unknown option '%s'; see postern %s --help", word, subcommand->name);
    return false;
}

static bool take_operand(const struct subcommand *subcommand, const char **operand,
                         const char *word, int *status)
{
    if (operand && !*operand) {
        *operand = word;
        return true;
    }
    if (operand)
        *status = cli_refuse("%s takes one %s, but got '%s' and '%s'", subcommand->name,
                             subcommand->operand, *operand, word);
    else
        *status =
            cli_refuse("unexpected argument '%s'; see postern %s --help", word, subcommand->name);
    return false;
}

bool switches_parse(const struct subcommand *subcommand, char **argv,
                    const struct cli_switch *switches, const char **operand, int *status)
{
    bool switches_ended = false;
    for (char **word = argv + 1; *word; word++) {
        bool is_switch = !switches_ended && **word == '-';
        if (is_switch && strcmp(*word, "--") == 0)
            switches_ended = true;
        else if (is_switch ? !take_switch(subcommand, switches, *word, status)
                           : !take_operand(subcommand, operand, *word, status))
            return false;
    }
    return true;
}
