"""postern trace --call: library functions, traced from their prototypes."""

import collections
import errno
import shutil
from pathlib import Path

from harness import Case, json_lines, needs

SOURCES = Path(__file__).resolve().parent / "calls"
TWICE = "int twice(int)"
GETENV = "char *getenv(const char *)"


@needs("cc")
class CallCase(Case):
    compiler = "cc"

    def compile(self, name, *flags):
        """Builds NAME.c, as a library unless it is one of the two programs."""
        shared = name in ("subject", "plugin")
        output = self.work / (f"lib{name}.so" if shared else name)
        self.succeeds(self.native(
            self.compiler, SOURCES / f"{name}.c", "-o", output, "-pthread", "-fno-builtin", "-L.",
            "-Wl,-rpath,$ORIGIN", *(["-shared", "-fPIC"] if shared else []), *flags))
        return output

    def caller(self, *flags):
        self.compile("subject")
        return self.compile("caller", "-lsubject", *flags)

    def trace(self, prototypes, *command, flags=()):
        """Returns the result and the call events."""
        output = self.outside / "trace.jsonl"
        calls = [word for prototype in prototypes for word in ("--call", prototype)]
        result = self.postern("trace", *calls, *flags, "-o", output, "--", *command)
        events = json_lines(output.read_text())
        return result, [event for event in events if event.get("op") == "call"]

    def calls(self, prototypes, *command):
        """Expects the command to print what it does natively. Returns its calls, in short."""
        result, self.traced = self.trace(prototypes, *command)
        self.assertEqual(self.succeeds(result).stdout, self.succeeds(self.native(*command)).stdout)
        self.assertNotIn("never seen", result.stderr)
        return [(event["target"], event["args"], event["result"]) for event in self.traced]


class Values(CallCase):
    def test_numbers_and_errno(self):
        top = 2 ** 64 - 1
        integers = [-1, 255, -3, 65535, -5, 4000000000, -7, top, 1]
        self.assertEqual(self.calls([
            "uint64_t integers(int8_t, uint8_t, short, unsigned short, int, unsigned, long,"
            " uint64_t, bool)",
            "float halve(float)", "long double mixed(int, double, long double, float, char *)",
            f"double sum_of_ten({'double, ' * 9}float)", "int swap_errno(int)",
        ], self.caller(), "numbers"), [
            ("integers", integers, top - (sum(integers) - top)), ("halve", [2.5], 1.25),
            ("mixed", [1, 0.5, 0.25, 2, "A"], 68.75), ("sum_of_ten", [*range(1, 10), 0.5], 45.5),
            ("swap_errno", [errno.ERANGE], errno.EDOM)])

    def test_strings_and_bad_pointers(self):
        *same, capitalise = self.calls(["char *same(const char *)", "char *capitalise(char *)"],
                                       self.caller(), "strings")
        shown = [result for _, _, result in same]
        self.assertEqual([arguments for _, arguments, _ in same], [[value] for value in shown])
        self.assertRegex(shown.pop(5), r"^0x[0-9a-f]+000$")
        self.assertEqual(shown, ["", 'a"\n\x1b', None, "0x8", "0x" + "f" * 16, "xxx", "x" * 1024,
                                 "xx"])
        self.assertEqual([number for number, event in enumerate(self.traced) if event.get("cut")],
                         [6, 7])
        self.assertEqual(capitalise, ("capitalise", ["word"], "Word"))

    def test_wrong_prototype_spoils_only_the_trace(self):
        caller = self.caller()
        self.calls(["void same(int)", "int capitalise()"], caller, "strings")
        self.calls(["double halve(void)", "char *swap_errno(char *, char *)"], caller, "numbers")

    def test_secret_is_masked(self):
        self.env["API_TOKEN"] = "hunter2-hunter2"
        script = "import ctypes; ctypes.CDLL(None).getenv(b'API_TOKEN')"
        _, events = self.trace([GETENV], "python3", "-Sc", script, flags=["-e", "API_TOKEN"])
        self.assertEqual([event["result"] for event in events if event["args"] == ["API_TOKEN"]],
                         ["[secret:API_TOKEN]"])


class Binding(CallCase):
    def test_ways_of_linking(self):
        """The program also prints its pages' permissions, which must be as they were."""
        self.compile("subject", "-Wl,--hash-style=sysv,-z,noseparate-code")
        for flags in (["-Wl,-z,lazy,-z,norelro"], ["-Wl,-z,relro,-z,now"],
                      ["-fno-plt", "-Wl,-z,relro,-z,now"], ["-fno-pie", "-no-pie"]):
            with self.subTest(flags):
                self.assertEqual(
                    self.calls([TWICE], self.compile("caller", "-lsubject", *flags), "bindings"),
                    [("twice", [1], 2), ("twice", [2], 4)])

    def loader(self, *flags):
        self.compile("subject", *flags)
        self.compile("plugin", "-lsubject", *flags)
        return self.compile("loader", "-D_GNU_SOURCE", "-ldl")

    def test_dlopen_with_constructors_and_dlsym(self):
        loader = self.loader()
        self.assertEqual(self.calls([TWICE, "int plugin_run(int)"], loader, 3, 1), 3 * [
            ("twice", [1], 2), ("twice", [2], 4), ("plugin_run", [2], 4), ("twice", [3], 6)])
        counts = collections.Counter(call[2] for call in self.calls([TWICE], loader, 50, 4))
        self.assertEqual((counts[4], counts[6]), (200, 200))

    def test_library_without_start_up_code(self):
        self.assertEqual(self.calls([TWICE], self.loader("-nostartfiles"), 1, 1)[-2:],
                         [("twice", [2], 4), ("twice", [3], 6)])

    @needs("musl-gcc")
    def test_musl(self):
        if b"libffi.so" in (self.build / "libpostern-calls.so").read_bytes():
            self.skipTest("libffi is linked dynamically, and musl's loader cannot find it")
        self.compiler = "musl-gcc"
        self.assertEqual(self.calls([TWICE], self.loader(), 1, 1)[-2:],
                         [("twice", [2], 4), ("twice", [3], 6)])

    def test_functions_that_the_tracer_uses_itself(self):
        calls = self.calls(["void *malloc(size_t)", "void free(void *)", "size_t strlen(char *)",
                            "FILE *fopen(const char *, const char *)", "void exit(int)"],
                           self.caller(), "libc")
        (_, size, block), freed = calls[:2]
        self.assertEqual((size, freed), ([33], ("free", [block], None)))
        self.assertEqual([call[1] for call in calls if call[0] == "fopen"], [["/dev/null", "re"]])
        self.assertEqual([call for call in calls if call[0] in ("strlen", "exit")],
                         [("strlen", ["measured"], 8), ("exit", [0], None)])

        _, events = self.trace(
            [TWICE, "void *memcpy(void *, void *, size_t)", "int clock_gettime(int, void *)",
             "int *__errno_location(void)", "size_t strnlen(char *, size_t)",
             "int dl_iterate_phdr(void *, void *)", "int mprotect(void *, size_t, int)"],
            "./caller", "bindings")
        self.assertEqual([event["target"] for event in events], ["twice", "twice"])

    def test_kept_across_exec_and_a_cleared_environment(self):
        caller = self.caller()
        script = f"env -i env; env -i {caller} bindings; unset LD_PRELOAD; exec {caller} bindings"
        self.assertEqual(len(self.calls([TWICE], "sh", "-c", script)), 4)

    def test_loaded_only_when_asked(self):
        command = ("grep", "-c", "libpostern-calls", "/proc/self/maps")
        self.assertEqual(self.confined(*command).stdout, "0\n")
        self.assertEqual(self.trace([], *command)[0].stdout, "0\n")
        self.succeeds(self.trace([GETENV], *command)[0])

    def test_library_stays_readable_and_the_policy_in_force(self):
        place = self.mkdir(self.home / "odd place")
        for name in ("postern", "libpostern-preload.so", "libpostern-calls.so"):
            shutil.copy(self.build / name, place)
        self.postern_argv = [place / "postern"]
        script = f"{self.caller()} bindings; echo > {self.outside}/file"
        result, events = self.trace([TWICE], "sh", "-c", script, flags=["--deny-read", place])
        self.assertEqual((result.status, len(events)), (2, 2))
        self.assertFalse((self.outside / "file").exists())
        (place / "libpostern-calls.so").unlink()
        self.assert_one_line_refusal(self.postern("trace", "--call", TWICE, "--", "true"),
                                     "cannot find libpostern-calls.so")


class Flow(CallCase):
    def test_threads_and_fork(self):
        self.calls([TWICE], self.caller(), "threads")
        threads = collections.defaultdict(list)
        for event in self.traced:
            threads[event["thread"]].append(event["result"])
        self.assertEqual(sorted(threads.values()), [[-2]] + 4 * [list(range(0, 1000, 2))])
        self.assertEqual(len({event["pid"] for event in self.traced}), 2)

    def test_signal_handlers(self):
        result, events = self.trace([TWICE], self.caller(), "signals")
        counts = collections.Counter(event["args"][0] for event in events)
        self.assertEqual(self.succeeds(result).stdout, f"{counts[0]} {counts[1]}\n")

    def test_recursion_longjmp_and_unwinding(self):
        returned, *factorials = self.calls(["int factorial(int)", "void call_back(void (*)(void))"],
                                           self.caller("-fexceptions"), "nesting")
        self.assertEqual(returned[0], "call_back")
        self.assertGreaterEqual(self.traced[0]["duration_ns"], 20_000_000)
        self.assertEqual([call[1:] for call in factorials],
                         [([0], 1), ([1], 1), ([2], 2), ([3], 6)])


class Messages(CallCase):
    def test_refusals(self):
        for prototype, reason in (("int printf(const char *, ...)", "variadic"),
                                  ("int (", "expected"), ("div_t div(int, int)", "unknown type")):
            self.assert_one_line_refusal(
                self.postern("trace", "--call", prototype, "--", "touch", "ran"), reason)
        self.assertFalse((self.work / "ran").exists())

    def test_function_never_seen(self):
        result, _ = self.trace(["int absent(void)", TWICE, "float halve(float)"], self.caller(),
                               "bindings", flags=["--op", "read"])
        self.assertIn("postern: never seen: absent, halve (", self.succeeds(result).stderr)

    def test_shown_as_text(self):
        result = self.postern("trace", "--call", TWICE, "--", self.caller(), "bindings")
        self.assertIn("twice(2) = 4", self.succeeds(result).stderr)
