"""Keys are masked in what a command prints, and it is otherwise run as it would be without them."""

import base64
import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import urllib.parse

from harness import PATIENCE, Case, Conversation, needs, process_stat, wait_until

VALUE = "sk/4Qx9+Zr7=Lm2 Vb8&" + "Kd5Wn3Hs6Tf1Yc0Pg" * 4
MASKED = "[secret:KEY]"
FLAGS = ("--key", "KEY=env:SOURCE")


class MaskingCase(Case):
    def setUp(self):
        super().setUp()
        self.env["SOURCE"] = VALUE

    def argv(self, script):
        return self.run_argv(["sh", "-c", script], FLAGS)

    def read_until(self, fd, wanted):
        text = b""
        while wanted.encode() not in text:
            self.assertTrue(select.select([fd], [], [], PATIENCE)[0], f"only {text} came")
            text += os.read(fd, 4096) or self.fail(f"ended after {text}")
        return text.decode()


class Streams(MaskingCase):
    def test_each_stream_stays_apart(self):
        result = self.shell('echo "a $KEY b"; printf "c $KEY" > /dev/stderr; exit 7', *FLAGS)
        self.assertEqual(result, (7, f"a {MASKED} b\n", f"c {MASKED}"))

    def test_encodings(self):
        for text in (urllib.parse.quote(VALUE), urllib.parse.quote_plus(VALUE),
                     base64.urlsafe_b64encode(VALUE.encode()).decode()):
            self.assertEqual(self.confined("cat", flags=FLAGS, input=text).stdout, MASKED)
        result = self.shell('for p in "" a ab; do echo "$p$KEY" | base64; done', *FLAGS)
        self.assertRegex(result.stdout, r"\A(\w{0,3}\[secret:KEY\]\n){3}\Z")

    def test_value_split_across_writes(self):
        talk = Conversation(self, self.argv(
            'printf "<%.30s" "$KEY"; read x; printf "%s>" "$KEY" | cut -c31-'))
        self.assertEqual(self.read_until(talk.process.stdout.fileno(), "<"), "<")
        talk.say("")
        self.assertEqual(talk.finish().stdout, MASKED + ">\n")

    def test_prompt_that_ends_as_the_value_starts(self):
        talk = Conversation(self, self.argv('printf "ask"; read x; echo "$KEY" | cut -c3-'))
        self.read_until(talk.process.stdout.fileno(), "ask")
        talk.say("")
        self.assertEqual(talk.finish().stdout, MASKED + "\n")

    def test_last_output_and_other_bytes_come_through(self):
        data = os.urandom(1 << 20) + VALUE[:-1].encode()
        (self.work / "data").write_bytes(data)
        process = self.start(self.argv("cat data; kill -9 $$"), stdout=subprocess.PIPE,
                             encoding=None, errors=None)
        self.assertTrue(process.communicate()[0] == data)
        self.assertEqual(process.returncode, 128 + signal.SIGKILL)

    def test_one_file_keeps_its_order(self):
        script = 'for i in $(seq 300); do echo o$i; echo e$i >&2; done; echo "$KEY" >&3'
        self.native("sh", "-c", '"$@" > all 2>&1 3>&1', "sh", *self.argv(script))
        self.assertEqual((self.work / "all").read_text(),
                         "".join(f"o{i}\ne{i}\n" for i in range(1, 301)) + MASKED + "\n")

    def test_closed_reader_breaks_the_pipe(self):
        process = self.start(self.argv("exec yes"), stdout=subprocess.PIPE)
        process.stdout.readline()
        process.stdout.close()
        self.assertEqual(process.wait(), 128 + signal.SIGPIPE)

    def test_closing_stdout_is_seen_at_once(self):
        talk = Conversation(self, self.argv("echo done; exec >&-; read x"))
        self.assertEqual(talk.process.stdout.read(), "done\n")
        self.assertIsNone(talk.process.poll())

    def test_stalled_reader_does_not_outlast_a_signal(self):
        process = self.start(self.argv("head -c 100000 /dev/zero; touch written; exec sleep 60"),
                             stdout=subprocess.PIPE)
        wait_until((self.work / "written").exists, "both pipes have filled")
        process.terminate()
        self.assertEqual(process.wait(PATIENCE), 128 + signal.SIGTERM)

    def test_lost_output_is_a_failure(self):
        with open("/dev/full", "w") as full:
            result = self.shell("echo text", *FLAGS, stdout=full)
        self.assertEqual(result.status, 125)
        self.assertIn("output was lost: No space left", result.stderr)

    def test_short_value_is_reported_and_not_masked(self):
        self.env["SOURCE"] = "1234567"
        result = self.shell("echo $KEY", *FLAGS)
        self.assertEqual(result.stdout, "1234567\n")
        self.assertIn("key KEY is shorter than 8 bytes", result.stderr)


class Terminals(MaskingCase):
    def setUp(self):
        super().setUp()
        self.master, self.terminal = os.openpty()
        self.resize(31, 97)
        self.modes = termios.tcgetattr(self.terminal)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def on_terminal(self, argv, **streams):
        streams = {**dict.fromkeys(("stdin", "stdout", "stderr"), self.terminal), **streams}
        return self.start(argv, **streams, pass_fds=[self.terminal],
                          preexec_fn=lambda: fcntl.ioctl(self.terminal, termios.TIOCSCTTY, 0))

    def expect(self, wanted, after=""):
        os.write(self.master, after.encode())
        return self.read_until(self.master, wanted)

    def ends(self, process, status):
        self.assertEqual(process.wait(PATIENCE), status)
        self.assertEqual(termios.tcgetattr(self.terminal), self.modes)

    def test_command_has_a_terminal(self):
        process = self.on_terminal(self.argv(
            '[ -t 0 -a -t 1 -a -t 2 ] && stty size; stty -echo; printf "pass: "; read x; '
            'echo "$x $KEY" > /dev/tty; echo "$KEY" > "$(tty)"; printf sk'))
        self.assertEqual(self.expect("pass: "), "31 97\r\npass: ")
        self.assertEqual(self.expect("sk", "typed\r"), f"typed {MASKED}\r\n{MASKED}\r\nsk")
        self.ends(process, 0)

    def test_input_typed_ahead(self):
        os.write(self.master, b"one\rtwo\x04\x04")
        self.expect("two")
        self.ends(self.on_terminal(self.argv("cat > got")), 0)
        self.assertEqual((self.work / "got").read_text(), "one\ntwo")

    def test_window_size_follows(self):
        script = ("import os, signal\n"
                  "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH]); print('ready')\n"
                  "while os.get_terminal_size().lines != 40: signal.sigwait([signal.SIGWINCH])\n"
                  "print(*os.get_terminal_size())")
        self.put("size.py", script)
        for streams in ({}, {"stdin": subprocess.DEVNULL}):
            self.resize(31, 97)
            process = self.on_terminal(self.argv(f"{sys.executable} -SI size.py; :"), **streams)
            self.expect("ready")
            self.resize(40, 120)
            self.expect("120 40")
            self.ends(process, 0)

    def test_interrupt_ends_the_calling_script_too(self):
        process = self.on_terminal(["sh", "-c", '"$@"; touch went-on', "sh",
                                    *self.argv("echo ready; exec cat")])
        self.expect("ready")
        os.write(self.master, b"\x03")
        self.ends(process, -signal.SIGINT)
        self.assertFalse((self.work / "went-on").exists())

    def test_interrupt_that_was_read_as_a_key_reaches_nobody_else(self):
        script = "stty raw; echo ready; head -c1; kill -INT $$"
        process = self.on_terminal(["sh", "-c", '"$@"; touch went-on', "sh", *self.argv(script)])
        self.expect("ready")
        os.write(self.master, b"\x03")
        self.ends(process, 0)
        self.assertTrue((self.work / "went-on").exists())

    def test_suspend_with_no_shell_is_ignored(self):
        process = self.on_terminal(self.argv('echo ready; read x; echo "got $x"'))
        self.expect("ready")
        self.expect("got text", "\x1atext\r")
        self.ends(process, 0)

    def test_hangup(self):
        process = self.on_terminal(self.argv("echo ready; exec sleep 60"))
        self.expect("ready")
        os.close(self.master)
        self.assertEqual(process.wait(PATIENCE), 128 + signal.SIGHUP)

    def test_pipeline_keeps_the_keyboard(self):
        process = self.on_terminal(self.argv('[ -t 2 ] && echo "$KEY" >&2; read x; echo "$x"'),
                                   stdout=subprocess.PIPE)
        self.assertEqual(self.expect("\n"), MASKED + "\r\n")
        self.assertEqual(termios.tcgetattr(self.terminal), self.modes)
        os.write(self.master, b"text\r")
        self.assertEqual(process.communicate()[0], "text\n")

    def test_pager_reads_keys_from_its_output(self):
        process = self.on_terminal(
            self.argv('stty -icanon -echo <&2; printf :; echo "got $(head -c1 <&2)"'),
            stdin=subprocess.DEVNULL)
        self.expect(":")
        self.expect("got q", "q")
        self.ends(process, 0)

    def start_shell(self):
        self.env.update(PS1="outer> ", POSTERN=" ".join(map(str, self.postern_argv)))
        process = self.on_terminal(["bash", "--norc", "--noediting", "-i"])
        self.expect("outer> ")
        return process

    @needs("bash")
    def test_stop_and_continue(self):
        shell = self.start_shell()
        self.put("job", "echo $$ > pid; cat | sed -u 's/.*/<&>/'")
        self.expect("<one>", f"$POSTERN run {' '.join(FLAGS)} sh job\rone\r")
        self.assertIn("Stopped", self.expect("outer> ", "\x1a"))
        self.assertEqual(process_stat(int((self.work / "pid").read_text()))[0], b"T")
        self.expect("sh job", "fg\r")
        self.expect("<two>", "two\r")
        self.expect("outer> ", "\x04")
        os.write(self.master, b"exit\r")
        self.ends(shell, 0)

    @needs("bash")
    def test_job_control_inside(self):
        shell = self.start_shell()
        self.expect("inner> ", f"$POSTERN run {' '.join(FLAGS)} env PS1=inn'er> ' bash --norc\r")
        self.expect("42", "sh -c 'echo $((6 * 7)); read x; echo \"$KEY\"'\r")
        self.assertIn("Stopped", self.expect("inner> ", "\x1a"))
        self.expect("read x", "fg\r")
        self.expect(MASKED, "\n")
        self.expect("outer> ", "exit 3\r")
        os.write(self.master, b"exit\r")
        self.ends(shell, 3)

    @needs("bash")
    def test_started_in_the_background(self):
        shell = self.start_shell()
        self.put("job", 'echo "$KEY"; read x; echo "got $x"')
        self.expect(MASKED, f"$POSTERN run {' '.join(FLAGS)} sh job &\r")
        self.expect("<42>", "echo '<'$((6 * 7))'>'\r")
        self.expect("got text", "fg\rtext\r")
        wait_until(lambda: os.tcgetpgrp(self.master) == shell.pid, "the shell is back")
        os.write(self.master, b"exit\r")
        self.ends(shell, 0)
