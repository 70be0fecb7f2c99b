"""A trace's page, in a real browser."""

from browser import Browser
from everyday import Everyday, script
from harness import needs
from services import Site

HOSTILE = ("<img src=x onerror=\"document.title='taken'\">", "<!--<script>", "__proto__",
           "]]>&amp;${1}`", "<", "a\nb\u202e")
SHOWN = (*HOSTILE[:-1], "a\\nb\\u202e")
WORK = """
curl -qso page http://$0/page
mkdir hostile; cd hostile; mkdir '<'; touch -- "$@" '</script><script>document.title=1'
(exec -a '<i>slanted' cat ~/.netrc) || true
cd ..; mkdir many; cd many; seq 3000 | xargs touch"""


@needs("chromium", "curl")
class Page(Everyday):
    def setUp(self):
        super().setUp()
        self.site, page = Site({"/page": b"text"}), self.outside / "trace.html"
        self.put(self.home / ".netrc")
        self.succeeds(self.postern("trace", "-o", page, *self.site.flags_by_name,
                                   "--call", "char *getenv(const char *)", "--",
                                   *script(WORK), self.site.host, *HOSTILE))
        self.browser = Browser(self.start, self.root / "profile")
        self.addCleanup(self.browser.close)
        self.browser.open(page)

    def names(self):
        return [name.lstrip("▾▸") for name in self.browser.texts("#rows .name")]

    def test_it_shows_the_run_as_text(self):
        """One test, since a browser is slow to start."""
        for check in (self.processes, self.tables, self.search, self.long_list, self.one_process,
                      self.nothing_else_happened):
            with self.subTest(check.__name__):
                check()

    def processes(self):
        self.assertIn(f"curl -qso page http://{self.site.host}/page", self.names())
        self.assertIn("'<i>slanted' " + str(self.home / ".netrc"), self.names())
        starts = self.browser.evaluate(
            "[...document.querySelectorAll('.bar')].map(bar => bar.getBoundingClientRect().left)")
        self.assertEqual(len(starts), len(self.names()))
        self.assertLess(starts[0], starts[-1])
        self.assertEqual(len(self.browser.texts(".bar.bad")), 1)

    def tables(self):
        self.browser.click("#tabs button", "Hosts")
        self.assertIn(self.site.host, self.names())
        self.browser.click("#tabs button", "Calls")
        self.assertRegex(self.browser.texts("#rows .row")[0], r'\Agetenv[\d,]+.*getenv\("\w+"\) = ')
        self.browser.click("#tabs button", "Denied")
        self.assertRegex(str(self.browser.texts("#rows .row")), "~/.netrc1a credential store")

    def search(self):
        self.browser.click("#tabs button", "Files")
        self.browser.type_into("#search", "project/HOSTILE/")
        for name in (*SHOWN[:4], SHOWN[5], "<  1", "script><script>document.title=1"):
            self.assertIn(name, self.names())
        self.browser.type_into("#search", "<img")
        self.assertEqual(self.browser.texts("#rows mark"), ["<img"])
        self.browser.click("#rows .row", "onerror")
        self.assertEqual(self.browser.texts("#detail h2"), [f"~/project/hostile/{HOSTILE[0]}"])

    def long_list(self):
        self.browser.type_into("#search", "many/")
        self.assertIn("Files3,000", self.browser.texts("#tabs button"))
        self.assertLess(len(self.names()), 100)
        self.browser.evaluate("""new Promise(done => {
            const list = document.getElementById("list");
            list.addEventListener("scroll", () => done());
            list.scrollTop = 1e9; })""")
        self.assertEqual(self.names()[-1], "999")

    def one_process(self):
        self.browser.click("#tabs button", "Processes")
        self.browser.type_into("#search", "page")
        self.browser.click("#rows .row:last-child", "curl")
        self.browser.click("#detail button", "Its files")
        self.browser.type_into("#search", "project/")
        self.assertEqual(self.names()[-1], "page")
        self.assertIn("Files1", self.browser.texts("#tabs button"))

    def nothing_else_happened(self):
        self.assertRegex(self.browser.evaluate("document.title"), r"(?s)\Abash .* postern trace\Z")
        self.assertEqual(len(self.browser.texts("script, img, i")), 2)
        self.assertEqual(self.browser.seen("Runtime.exceptionThrown", "Log.entryAdded"), [])
        self.assertEqual([sent["request"]["url"] for sent in
                          self.browser.seen("Network.requestWillBeSent")],
                         [(self.outside / "trace.html").as_uri()])
