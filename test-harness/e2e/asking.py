"""What the tests of approvals share."""

from harness import Case, json_lines, wait_until


class AskingCase(Case):
    def pending(self, **options):
        return json_lines(self.succeeds(self.postern("pending", "--json", **options)).stdout)

    def await_requests(self, count, **options):
        found = []

        def are_there():
            found[:] = self.pending(**options)
            return len(found) == count

        wait_until(are_there, f"{count} requests wait")
        return found

    def await_request(self, **options):
        return self.await_requests(1, **options)[0]

    def answer(self, verb, request, *flags):
        return self.succeeds(self.postern(verb, request["id"], *flags)).stdout

    def asks(self, probe, act, verb="approve", *flags, outcome="OK", **wanted):
        """The act waits as a request with these fields, and ends so once it is answered."""
        probe.begin(*act)
        request = self.await_request()
        self.assertEqual({name: request.get(name) for name in wanted}, wanted)
        self.answer(verb, request, *flags)
        self.assertEqual(probe.reply().outcome, outcome, act)
        return request

    def recording_judge(self, status):
        """Flags for a judge that always exits so. `judged()` gives what it has been asked."""
        self.judge_log = self.put(self.root / "judge/log", "")
        return ("--judge", f"cat >> {self.judge_log}; exit {status}")

    def judged(self, field="target"):
        return [request[field] for request in json_lines(self.judge_log.read_text())]
