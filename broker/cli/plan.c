#include "broker/cli/cli.h"

static int plan_main(int argc, char **argv)
{
    (void)argc;
    return cli_refuse("%s is not supported yet", argv[0]);
}

const struct subcommand cli_plan = {"plan", "", "", plan_main};
