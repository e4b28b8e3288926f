"""The dashboard in Chromium behind nginx with --url-prefix, after an OAuth login at a mock provider on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from tests.harness import reserve_port
from tests.harness.nginx import Nginx

SOURCE = """
    orders = flows.flow("orders")
    orders.node(lambda: None, name="pay")
"""


class ProviderHandler(BaseHTTPRequestHandler):
    """The three endpoints that Flower's Okta login uses. It logs in `server.email` without a prompt."""

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/v1/authorize":
            query = dict(parse_qsl(url.query))
            self.send_response(302)
            self.send_header("Location", f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}")
            self.end_headers()
        else:
            self.send_json({"email": self.server.email, "email_verified": True})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_json({"access_token": "t"})

    def send_json(self, data):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), ProviderHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def shop(deploy_module, provider):
    deployment, port = deploy_module(SOURCE), reserve_port()
    deployment.url = f"http://127.0.0.1:{port}/ops"
    flower = deployment.start_flower(
        "--url-prefix=ops",
        "--auth=.*@example.com",
        "--auth-provider=flower.views.auth.OktaLoginHandler",
        "--oauth2-key=key",
        "--oauth2-secret=secret",
        f"--oauth2-redirect-uri={deployment.url}/login",
        env={"FLOWER_OAUTH2_OKTA_BASE_URL": f"http://127.0.0.1:{provider.server_port}"},
    )
    with Nginx(port, "/ops/", flower.url):
        yield deployment


def test_login_and_actions_work_through_the_proxy(shop, provider, page):
    provider.email, requested_urls = "ops@example.com", []
    shop.module.orders.start_many({"key": f"order-{number}"} for number in range(30))
    page.goto(f"{shop.url}/flows")
    page.on("request", lambda request: requested_urls.append(request.url))
    page.get_by_role("link", name="Flows", exact=True).click()
    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_role("button", name="Cancel", exact=True).click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Will cancel 30 runs.")
    dialog.get_by_role("button", name="Cancel", exact=True).click()
    expect(page.get_by_role("status").last).to_have_text("Cancelled 30 runs.")

    page.get_by_role("link", name="order-7", exact=True).click()
    expect(page.get_by_role("row").filter(has_text="cancel").last).to_contain_text("ops@example.com")
    assert all(url.startswith(f"{shop.url}/") for url in requested_urls)


def test_account_outside_the_pattern_gets_no_access(shop, provider, page):
    provider.email = "visitor@example.org"
    assert page.request.get(f"{shop.url}/flows").status == 403
    assert page.request.get(f"{shop.url}/api/flows/-/runs").status == 401
