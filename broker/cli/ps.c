#include "broker/cli/cli.h"

static int ps_main(int argc, char **argv)
{
    (void)argc;
    return cli_refuse("%s is not supported yet", argv[0]);
}

const struct subcommand cli_ps = {"ps", "", "", ps_main};
