"""Asks a real shell what it would offer at the end of each of some command lines."""

import os
import pty
import re

from installed import staged

# A terminal is needed to reach the completion of bash and zsh. Each line is typed, and then Ctrl-G,
# which prints what is offered, one a line after "offer:", and clears it.
BASH = r"""
PS1=; . {share}/bash-completion/completions/postern; {more}
show() {{ printf '\n'; printf 'offer:%s\n' ${{READLINE_LINE#"${{typed% *}}"}}; echo :end; }}
remember() {{ typed=$READLINE_LINE; }}
bind -x '"\C-x1": remember'; bind -x '"\C-x2": show'; bind '"\C-x3": insert-completions'
bind '"\C-g": "\C-x1\C-x3\C-x2\C-u"'
echo :end
"""
ZSH = r"""
PS1=; fpath=({share}/zsh/vendor-completions $fpath); autoload -U compinit; compinit -uD
compadd() {{
    local -a found
    [[ ${{@[1,(i)(-|--)]}} == *-[OAD]\ * ]] || builtin compadd -O found "$@"
    offers+=($found)
    builtin compadd "$@"
}}
collect() {{ _main_complete; compstate[insert]= compstate[list]=; }}
show() {{ offers=(); zle collect; print -l '' offer:$^offers :end; BUFFER=; }}
zle -C collect complete-word collect; zle -N show; bindkey '^G' show
echo :end
"""


def through_terminal(case, argv, setup, lines):
    case.put(case.root / "setup", setup)
    near, far = pty.openpty()
    shell = case.start(argv, stdin=far, stdout=far, stderr=far, env={**case.env, "TERM": "dumb"})
    os.close(far)

    def answer(typed):
        os.write(near, typed.encode())
        heard = b""
        while b":end\r" not in heard:
            heard += os.read(near, 65536)
        return set(re.findall(r"offer:(\S+)", heard.decode()))

    answer(f". {case.root}/setup\n")
    answers = [answer(f"{line}\a") for line in lines]
    shell.kill()
    shell.wait()
    return answers


def bash(case, lines, more=""):
    setup = BASH.format(share=staged(case) / "share", more=more)
    return through_terminal(case, ["bash", "--norc", "-i"], setup, lines)


def zsh(case, lines):
    return through_terminal(case, ["zsh", "-f", "-i"], ZSH.format(share=staged(case) / "share"),
                            lines)


def fish(case, lines):
    script = (f"set -a fish_complete_path {staged(case)}/share/fish/vendor_completions.d\n"
              "for line in $argv; complete -C $line; echo :end; end")
    output = case.succeeds_quietly(case.native("fish", "--no-config", "-c", script, *lines)).stdout
    return [{line.split("\t")[0] for line in answer.splitlines()}
            for answer in output.split(":end\n")[:-1]]
