"""Headless Chromium, driven over its DevTools pipe."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
]

# A script that reports text that overlaps other text or leaves its figure, and the smallest font size.
LAYOUT = """(() => {
  document.querySelectorAll("details").forEach(part => part.open = true);
  const faults = [];
  let smallest = Infinity;
  for (const svg of document.querySelectorAll("svg")) {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")].map(text => [text, text.getBoundingClientRect()]);
    texts.forEach(([text, a], index) => {
      const size = parseFloat(getComputedStyle(text).fontSize) * frame.width / svg.viewBox.baseVal.width;
      smallest = Math.min(smallest, size);
      const slack = size / 4;  // A text's box is taller than its letters.
      if (a.left < frame.left - 1 || a.right > frame.right + 1
          || a.top < frame.top - slack || a.bottom > frame.bottom + slack)
        faults.push("cut: " + text.textContent);
      for (const [other, b] of texts.slice(index + 1))
        if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > slack)
          faults.push(`overlap: ${text.textContent} and ${other.textContent}`);
    });
  }
  for (const table of document.querySelectorAll("table"))
    if (table.getBoundingClientRect().right > table.parentElement.getBoundingClientRect().right + 1)
      faults.push("cut: " + table.textContent.trim().slice(0, 60));
  return {faults, smallest, width: document.documentElement.scrollWidth,
          findingsEnd: document.querySelector(".findings, .lacking").getBoundingClientRect().bottom};
})()"""


class Tab:
    """One browser tab, which records the DevTools events that it receives."""

    def __init__(self, process):
        self._process = process
        self._unread = b""
        self._last_id = 0
        self._session = {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        """Send a DevTools command, and wait for its result."""
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while True:
            reply = self._receive()
            if reply.get("id") == self._last_id:
                return reply["result"]

    def open(self, path, width, height):
        """Load a file in a window of this size, and fail if it opens a dialog."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.events_named("Page.loadEventFired"):
            assert not self.events_named("Page.javascriptDialogOpening")
            self._receive()

    def evaluate(self, script):
        """Return the value of a JavaScript expression on the page."""
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"]["value"]

    def events_named(self, *methods):
        """Return the parameters of each event of these kinds since the page was opened."""
        return [event["params"] for event in self.events if event.get("method") in methods]

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read(1 << 20)
            assert more, "Chromium has quit"
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]


@contextmanager
def chromium(profile):
    """Start Chromium with its profile in this folder, and yield a tab."""
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [CHROMIUM, *_FLAGS, f"--user-data-dir={profile}"]
    if as_root:
        command.append("--no-sandbox")
    # Chromium reads commands from descriptor 3 and answers on 4.
    piped = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command]
    with subprocess.Popen(piped, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()
