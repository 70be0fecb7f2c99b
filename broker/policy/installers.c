/* What @install stands for. docs/approvals.md lists the same programs. */
#include "broker/policy/model.h"

const struct command_class commands_that_install[] = {
    {"npm", "install,i,in,add,ci,clean-install,install-test,it,install-ci-test,cit,update,up,"
            "upgrade"},
    {"pnpm", "install,i,add,update,up,upgrade,dlx"},
    {"yarn", "install,add,global add,up,upgrade,dlx,--frozen-lockfile,--immutable,$"},
    {"bun", "install,i,add,a,update"},
    {"deno", "install,add"},
    {"pip", "install"},
    {"python", "-m pip install,-mpip install,-m pipx install"},
    {"pipx", "install,inject,upgrade,run"},
    {"uv", "add,sync,pip install,pip sync,tool install"},
    {"poetry", "install,add,update,sync"},
    {"pdm", "install,add,update,sync"},
    {"pipenv", "install,update,sync"},
    {"conda,mamba,micromamba", "install,create,update,env create,env update"},
    {"cargo", "install,add"},
    {"go", "install,get"},
    {"gem", "install,i,update"},
    {"bundle,bundler", "install,add,update,$"},
    {"composer", "install,i,require,update,global require"},
    {"dotnet", "add package,tool install"},
    {"apt,apt-get,aptitude", "install,reinstall,upgrade,dist-upgrade,full-upgrade"},
    {"dnf,yum,zypper", "install,in,reinstall,update,upgrade"},
    {"apk", "add,upgrade"},
    {"pacman", "-S,-Sy,-Su,-Syu,-U"},
    {"brew", "install,reinstall,upgrade"},
    {0},
};
