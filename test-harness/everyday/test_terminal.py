"""Shells, job control, signals and lifetime, as someone at a terminal meets them."""

import fcntl
import os
import select
import signal
import struct
import termios

from everyday import LIMITED_HOSTS, Everyday, scenario, script
from harness import (PATIENCE, Conversation, children_of, is_running, needs, process_stat, variants,
                     wait_until)
from screen import BASH, CTRL_BACKSLASH, CTRL_C, CTRL_D, CTRL_Z, Terminal, command_line

ECHO, SIGNALS = scenario("terminal", "echo"), scenario("terminal", "signals")


def await_stop(pid):
    wait_until(lambda: process_stat(pid)[:1] == [b"T"], "the command has stopped")


class TerminalCase(Everyday):
    def both_ways(self, dialogue):
        """The native pass shows that the dialogue expects only what a terminal really does."""
        for name, wrap in (("native", list), ("confined", self.run_argv)):
            with self.subTest(name):
                dialogue(wrap)


@variants("default", "abi2")
class ShellInside(TerminalCase):
    def job_control(self, *shell):
        def dialogue(wrap):
            terminal = Terminal(self, wrap(shell))
            terminal.enter(command_line(ECHO))
            pid = terminal.ready()
            terminal.converse("one")
            terminal.type(CTRL_Z)
            await_stop(pid)
            terminal.enter("jobs")
            terminal.expect("Stopped|suspended")
            terminal.enter("fg")
            terminal.converse("two")
            terminal.type(CTRL_C)
            terminal.expect_status(130)
            terminal.enter("sh -c 'echo ready $$; exec sleep 600' &")
            terminal.ready()
            terminal.type("kill %1; wait; echo $((6 * 7)) > /dev/tty; exit 5\n")
            terminal.expect("42\n")
            self.assertEqual(terminal.finish(), 5)
        self.both_ways(dialogue)

    def test_bash(self):
        self.job_control(*BASH)

    @needs("zsh")
    def test_zsh(self):
        self.job_control("zsh", "-f", "+Z", "-i")

    def test_line_editing_and_history(self):
        def dialogue(wrap):
            terminal = Terminal(self, wrap(["bash", "--norc", "-i"]))
            terminal.enter("cat na\t")
            terminal.expect("contents")
            terminal.enter("exit 0")
            self.assertEqual(terminal.finish(), 0)
        self.put("name-to-complete", "contents\n")
        self.both_ways(dialogue)


@variants("default", "abi2")
class ShellOutside(TerminalCase):
    """postern is one of an unconfined shell's jobs."""

    def start_job(self, argv, rest=""):
        terminal = Terminal(self, BASH)
        terminal.enter(command_line(argv) + rest)
        return terminal

    def resume_and_end(self, terminal):
        terminal.enter("fg")
        terminal.converse("again")
        terminal.type(CTRL_D)
        terminal.expect_status(0)
        terminal.enter("exit")
        self.assertEqual(terminal.finish(), 0)

    def suspending(self, keys, rest="", status=128 + signal.SIGTSTP):
        def dialogue(wrap):
            terminal = self.start_job(wrap(ECHO), rest)
            pid = terminal.ready()
            terminal.type(keys)
            await_stop(pid)
            terminal.expect("Stopped")
            terminal.expect_status(status)
            self.resume_and_end(terminal)
        self.both_ways(dialogue)

    def test_ctrl_z_and_fg(self):
        self.suspending(CTRL_Z)

    def test_ctrl_z_in_a_pipeline(self):
        self.suspending(CTRL_Z, " | cat")

    def test_command_that_suspends_its_group(self):
        self.suspending("suspend\n")

    def test_command_that_stops_itself(self):
        self.suspending("stop\n", status=128 + signal.SIGSTOP)

    def test_background_job_that_reads_the_terminal(self):
        def dialogue(wrap):
            terminal = self.start_job(wrap(ECHO), " & wait $!; echo waited=$?")
            terminal.expect(f"waited={128 + signal.SIGTTIN}")
            self.resume_and_end(terminal)
        self.both_ways(dialogue)

    def test_bg(self):
        def dialogue(wrap):
            work = "echo ready $$; read -r line < fifo; echo $line > result"
            terminal = self.start_job(wrap(["sh", "-c", work]))
            pid = terminal.ready()
            terminal.type(CTRL_Z)
            await_stop(pid)
            terminal.enter("bg; echo $((6 * 7)) > fifo; wait; cat result; rm result; exit")
            terminal.expect("42\n")
            self.assertEqual(terminal.finish(), 0)
        os.mkfifo(self.work / "fifo")
        self.both_ways(dialogue)

    def test_inner_shell_suspends_and_gives_the_terminal_back(self):
        def dialogue(wrap):
            terminal = self.start_job(["env", "PS1=inner$?>", *wrap(BASH)])
            terminal.expect("inner0>")
            terminal.type("suspend\n")
            terminal.expect("Stopped")
            terminal.enter("fg")
            terminal.expect("inner0>")
            terminal.type("exit 4\n")
            terminal.expect_status(4)
            terminal.enter("exit")
            self.assertEqual(terminal.finish(), 0)
        self.both_ways(dialogue)

    def test_ctrl_c_ends_the_calling_script(self):
        """A shell goes on with its script unless the command died of the signal."""
        def dialogue(wrap):
            terminal = Terminal(self, ["bash", "-c", f"{command_line(wrap(ECHO))}; echo went on"])
            terminal.ready()
            terminal.type(CTRL_C)
            self.assertEqual(terminal.finish(), -signal.SIGINT, terminal.screen)
        self.both_ways(dialogue)


class Signals(TerminalCase):
    def test_keys_deliver_one_signal_each(self):
        def dialogue(wrap):
            terminal = Terminal(self, wrap(SIGNALS))
            terminal.ready()
            for key, name in ((CTRL_C, "SIGINT"), (CTRL_BACKSLASH, "SIGQUIT")) * 20:
                terminal.type(key)
                terminal.expect(f"<{name}>")
                # This takes the way that a second copy would, and so arrives after it.
                terminal.process.send_signal(signal.SIGUSR1)
                terminal.expect("<SIGUSR1>\n")
            terminal.process.terminate()
            self.assertEqual(terminal.finish(), 0)
            self.assertEqual([terminal.screen.count(name) for name in ("SIGINT", "SIGQUIT")],
                             [20, 20])
        self.both_ways(dialogue)

    def test_window_size(self):
        def dialogue(wrap):
            terminal = Terminal(self, wrap(SIGNALS))
            terminal.ready()
            for rows, columns in ((30, 100), (50, 132)):
                fcntl.ioctl(terminal.master, termios.TIOCSWINSZ,
                            struct.pack("4H", rows, columns, 0, 0))
                terminal.expect(f"<SIGWINCH> {columns} {rows}\n")
            terminal.process.terminate()
            self.assertEqual(terminal.finish(), 0)
        self.both_ways(dialogue)

    def test_signals_are_forwarded(self):
        run = Conversation(self, self.run_argv(SIGNALS))
        run.hear()
        for name in ("SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGWINCH", "SIGTERM"):
            os.kill(run.pid, signal.Signals[name])
            self.assertEqual(run.hear(), f"<{name}>")
        self.assertEqual(run.finish(), (0, "", ""))

    def test_closing_the_terminal_ends_the_run(self):
        def dialogue(wrap):
            terminal = Terminal(self, wrap(["sh", "-c", "echo ready $$; exec sleep 600"]))
            pid = terminal.ready()
            os.close(terminal.master)
            self.assertIn(terminal.process.wait(), (-signal.SIGHUP, 128 + signal.SIGHUP))
            self.assertFalse(is_running(pid))
            self.assertEqual(os.listdir(self.root / "tmp"), [])
        self.both_ways(dialogue)

    def test_reader_that_leaves_early(self):
        line = f"{command_line(self.run_argv(['yes']))} | head -1; echo ${{PIPESTATUS[0]}}"
        self.assertEqual(self.native("bash", "-c", line), (0, "y\n141\n", ""))

    def test_closed_output_is_seen_before_the_command_ends(self):
        run = Conversation(self, self.run_argv(["sh", "-c", "exec > /dev/null; read -r line"]))
        self.assertEqual(select.select([run.process.stdout], [], [], PATIENCE)[0],
                         [run.process.stdout], "something still holds the pipe open")
        run.say("")
        self.assertEqual(run.finish(), (0, "", ""))


@variants("default", "strict", *LIMITED_HOSTS)
class NewTerminals(Everyday):
    @needs("script")
    def test_script(self):
        inner = "stty rows 11 cols 22; stty size; echo direct > /dev/tty; echo named > $(tty)"
        self.assertEqual(self.same_as_native("script", "-qec", inner, "typescript").split(),
                         ["11", "22", "direct", "named"])

    @needs("tmux")
    def test_tmux(self):
        output = self.same_as_native(*script("""
            tmux="tmux -S $PWD/socket -f /dev/null"
            $tmux new-session -d -x 90 -y 20 sh
            server=$($tmux display-message -p '#{pid}')
            $tmux send-keys "stty size > size; $tmux wait-for -S done" Enter
            $tmux wait-for done
            $tmux kill-server
            while grep -qs '^State:.[^Z]' /proc/$server/status; do sleep 0.02; done
            cat size"""))
        self.assertEqual(output, "20 90\n")


class Lifetime(Everyday):
    @needs("git")
    def test_many_runs_in_one_repository(self):
        self.prepare("git init -q && git commit -q --allow-empty -m first")
        work = script("""
            echo ready; read -r line
            echo $0 > file$0; echo $0 > $TMPDIR/mine; echo $0 > $XDG_CACHE_HOME/entry$0
            git tag tag$0 $(git hash-object -w file$0)
            git cat-file blob tag$0; cat $TMPDIR/mine""")
        runs = [Conversation(self, self.run_argv([*work, number])) for number in range(24)]
        self.assertEqual({run.hear() for run in runs}, {"ready"})
        for run in runs:
            run.say("")
        self.assertEqual([run.finish() for run in runs],
                         [(0, f"{number}\n" * 2, "") for number in range(24)])
        self.assertEqual(len(self.git("tag").split()), 24)
        self.assertEqual(os.listdir(self.root / "tmp"), [])

    def killed_while_busy(self, choose_victim):
        busy = "for i in 1 2 3; do while :; do : > a$i; mv a$i $TMPDIR; done & echo $!; done; wait"
        run = Conversation(self, self.run_argv(["sh", "-c", busy]))
        tree = [int(run.hear()) for _ in range(3)] + children_of(run.pid)
        os.kill(choose_victim(run.pid), signal.SIGKILL)
        run.finish()
        wait_until(lambda: not any(map(is_running, tree)), "the whole tree has ended")
        self.assertLessEqual(set(os.listdir(self.work)), {"a1", "a2", "a3"})
        self.assertEqual(os.listdir(self.root / "tmp"), [])
        self.assertEqual(self.quietly("echo", "next"), "next\n")

    def test_launcher_killed_while_busy(self):
        self.killed_while_busy(lambda launcher: launcher)

    def test_broker_killed_while_busy(self):
        self.killed_while_busy(lambda launcher: children_of(launcher)[0])
