"""Real Prometheus and Alertmanager, and a webhook, on a lab cluster's loopback ports."""

import json
import ssl
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .cluster import wait_for

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(port, path):
    """None while nothing answers well."""
    try:
        with OPENER.open(f"http://127.0.0.1:{port}{path}", timeout=10) as reply:
            return reply.read().decode()
    except OSError:
        return None


class Webhook:
    """Keeps what is posted. Set `status` to refuse, or clear `answering` to hang."""

    def __init__(self, cluster, tls=False):
        self.posts, self.status, self.answering = [], 200, threading.Event()
        self.answering.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                hook.answering.wait()
                if hook.status == 200:
                    hook.posts.append({"path": self.path, "headers": dict(self.headers), "body": body})
                self.send_response(hook.status)
                self.end_headers()

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.handle_error = lambda *_: None
        self.url = f"{'https://localhost' if tls else 'http://127.0.0.1'}:{server.server_port}"
        if tls:
            self.certificate, key = cluster.dir / "certificate.pem", cluster.dir / "key.pem"
            cluster.run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost", "-days", 1,
                        "-addext", "subjectAltName=DNS:localhost", "-keyout", key, "-out", self.certificate)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate, key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cluster.cleanups.callback(self.answering.set)

    def bodies(self):
        return [post["body"] for post in self.posts]


class Alertmanager:
    """It passes its notifications on to a webhook."""

    def __init__(self, cluster, number):
        self.cluster, self.name, self.port = cluster, f"alertmanager{number}", cluster.port + 13 + number
        self.url = f"http://127.0.0.1:{self.port}"
        self.hook = Webhook(cluster)
        self.config = cluster.write(f"{self.name}.yml", json.dumps({
            "route": {"receiver": "hook", "group_by": ["..."], "group_wait": "1s", "group_interval": "1s"},
            "receivers": [{"name": "hook", "webhook_configs": [{"url": self.hook.url}]}]}))

    def start(self):
        self.cluster.spawn(self.name, "prometheus-alertmanager", f"--config.file={self.config}", "--cluster.listen-address=",
                           f"--storage.path={self.cluster.dir / self.name}", f"--web.listen-address=127.0.0.1:{self.port}")
        wait_for("Alertmanager", lambda: fetch(self.port, "/-/ready"))
        return self

    def firing(self, **labels):
        return [alert for alert in json.loads(fetch(self.port, "/api/v2/alerts")) if labels.items() <= alert["labels"].items()]

    def notified(self, status, **labels):
        return [alert for body in self.hook.bodies() for alert in body["alerts"]
                if alert["status"] == status and labels.items() <= alert["labels"].items()]
