/* The subcommands that exist only on Linux. */
#include "broker/cli/cli.h"

static int refuse(int argc, char **argv)
{
    (void)argc;
    return cli_refuse("postern %s is not available on macOS", argv[0]);
}

#define UNPORTED(word)                                            \
    const struct subcommand cli_##word = {                        \
        .name = #word,                                            \
        .purpose = "(not available on macOS)",                    \
        .help = "postern " #word " is not available on macOS.\n", \
        .main = refuse,                                           \
    }

UNPORTED(trace);
UNPORTED(learn);
UNPORTED(serve);
UNPORTED(pending);
UNPORTED(approve);
UNPORTED(reject);
