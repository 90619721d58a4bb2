"""A report as a parser, or a real browser, sees it."""

import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

BROWSER = shutil.which("chromium")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text = ""
        self.tags = {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.setdefault(tag, []).append(dict(attributes))

    def handle_data(self, data):
        self.text += data + " "

    def levels(self, series):
        """How many different heights a plotted line has."""
        path = next(each["d"] for each in self.tags["path"] if each.get("class") == series)
        return len(set(re.findall(r"[ V](\d+)", path)))


def browse(path, *options):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
             "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
             f"--user-data-dir={path.parent}/profile"] + ["--no-sandbox"] * (os.geteuid() == 0)
    return subprocess.run([BROWSER, *flags, *options, path.as_uri()], capture_output=True, text=True, timeout=180,
                          check=True).stdout
