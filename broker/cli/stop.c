#include "broker/cli/cli.h"

static int stop_main(int argc, char **argv)
{
    (void)argc;
    return cli_refuse("%s is not supported yet", argv[0]);
}

const struct subcommand cli_stop = {"stop", "", "", stop_main};
