/* What every subcommand prints the same way. */
#include "broker/cli/cli.h"

#include <stdarg.h>
#include <string.h>

#include "broker/record/text.h"
#include "broker/run/run.h"
#include "common/scope.h"

int cli_refuse(const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    AUTO_FREE char *printable = text_printable(message);
    (void)fprintf(stderr, "postern: %s\n", printable);
    return STATUS_REFUSED;
}

int cli_help(const struct subcommand *subcommand)
{
    (void)fputs(subcommand->help, stdout);
    return cli_finish(0);
}

void cli_print_json(const json_t *report)
{
    json_dumpf(report, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    printf("\n");
}

int cli_finish(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_refuse("cannot write the output: %s", strerror(errno));
    return status;
}
