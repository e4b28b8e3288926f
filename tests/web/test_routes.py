"""Every route, under each way of running Flower."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from urllib.parse import urlsplit

import pytest
import requests
from tornado.web import create_signed_value

from celeryflow.web.server import FLOW_ACTIONS, GLOBAL_ACTIONS, ROUTES
from tests.harness import reserve_port, wait_until
from tests.harness.programs import ROOT

SOURCE = """
    from pydantic import BaseModel, SecretStr

    class Order(BaseModel):
        token: SecretStr = SecretStr("hunter1")
        source: str = "postgresql://app:hunter2@db/orders"
        amount: object = None

    orders = flows.flow("orders", params=Order)

    @orders.node
    def pay(ctx):
        return ctx.wait_for("approved")
"""
LOGIN = ("ops", "secret")
QUERIES = dict.fromkeys(("run", "timeline"), "?key=seen")
QUERIES |= dict.fromkeys(("node", "logs", "download-logs"), "?key=seen&node=pay")


def list_paths(method):
    """Return a path for each route that has the method, except the metrics, which Flower serves without a login."""
    routes = [
        route
        for route in ROUTES
        if any(method in vars(handler_class) for handler_class in route.handler_class.__mro__[:2])
    ]
    patterns = [route.regex.pattern.removesuffix("$").removesuffix("/?") for route in routes]
    paths = [re.sub(r"\(.*\)", "orders", pattern.replace("(.+)", "main.js")) for pattern in patterns]
    return [path for path in paths if path != "/metrics"]


GET_PATHS = [
    path + QUERIES.get(path.rpartition("/")[2], "") for path in [*list_paths("get"), "/flows/-/static/main.js"]
]
GET_PATHS = list(dict.fromkeys(GET_PATHS))
POST_PATHS = list_paths("post")


@pytest.fixture(scope="module")
def shop(deploy_module):
    deployment = deploy_module(SOURCE)
    deployment.module.orders.start(key="seen")
    return deployment


@pytest.fixture(scope="module")
def url(shop):
    return shop.start_flower("--basic-auth=ops:secret", "--url-prefix=ops").url + "/ops"


def collect_statuses(method, base, paths, **options):
    options = {"allow_redirects": False, "timeout": 60, **options}
    return {requests.request(method, base + path, **options).status_code for path in paths}


def post(url, path, **body):
    return requests.post(f"{url}/api/flows/{path}", json=body, auth=LOGIN, timeout=60)


def test_path_lists_cover_the_route_table():
    assert len(GET_PATHS) + len(POST_PATHS) + 1 == len(ROUTES)
    assert len(POST_PATHS) == len([*GLOBAL_ACTIONS, *FLOW_ACTIONS, "bulk"])


def test_every_route_requires_login(url):
    for login in (None, ("ops", "wrong")):
        assert collect_statuses("GET", url, GET_PATHS, auth=login) == {401}
        assert collect_statuses("HEAD", url, GET_PATHS, auth=login) == {401}
        assert collect_statuses("POST", url, POST_PATHS, json={}, auth=login) == {401}
    assert collect_statuses("GET", url, GET_PATHS, auth=LOGIN) == {200}


def test_every_route_is_served_only_under_url_prefix(url):
    assert collect_statuses("GET", url.removesuffix("/ops"), [*GET_PATHS, "/metrics"], auth=LOGIN) == {404}
    assert collect_statuses("POST", url.removesuffix("/ops"), POST_PATHS, json={}, auth=LOGIN) == {404}


def test_get_form_and_cross_site_requests_make_no_change(url, shop):
    before = shop.flows["orders"].history()
    assert collect_statuses("GET", url, POST_PATHS, auth=LOGIN) == {405}
    assert collect_statuses("POST", url, POST_PATHS, auth=LOGIN, data="{}", headers={"Content-Type": "text/plain"}) == {
        415
    }
    for header in (
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert collect_statuses("POST", url, POST_PATHS, auth=LOGIN, json={}, headers=header) == {403}
    assert shop.flows["orders"].history() == before


def test_read_only_mode_rejects_every_change(shop):
    with shop.start_flower("--basic-auth=ops:secret", "--read-only") as flower:
        assert collect_statuses("GET", flower.url, GET_PATHS, auth=LOGIN) == {200}
        assert collect_statuses("POST", flower.url, POST_PATHS, auth=LOGIN, json={}) == {403}
        assert "read-only" in post(flower.url, "orders/pause").json()["error"]


def test_without_login_changes_are_rejected_and_cors_is_disabled(shop):
    with shop.start_flower(env={"FLOWER_UNAUTHENTICATED_API": "true"}) as flower:
        assert collect_statuses("GET", flower.url, GET_PATHS) == {200}
        assert collect_statuses("POST", flower.url, POST_PATHS, json={}) == {403}
        assert "--basic-auth" in post(flower.url, "orders/pause").json()["error"]
        assert "Access-Control-Allow-Origin" not in requests.get(f"{flower.url}/api/flows", timeout=60).headers


def test_cookie_login_requires_xsrf_token_and_records_user(shop):
    with shop.start_flower("--auth=.*@example.com", "--cookie-secret=made-up") as flower:
        assert collect_statuses("GET", flower.url, GET_PATHS) == {302, 401}
        assert collect_statuses("POST", flower.url, POST_PATHS, json={}, headers={"Authorization": "x"}) == {401}
        user = {"user": create_signed_value("made-up", "user", "ops@example.com").decode()}
        assert collect_statuses("POST", flower.url, POST_PATHS, json={}, cookies=user) == {403}
        token = requests.get(f"{flower.url}/flows", cookies=user, timeout=60).cookies["_xsrf"]
        csrf_options = {"cookies": {**user, "_xsrf": token}, "headers": {"X-XSRFToken": token}}
        assert collect_statuses("POST", flower.url, ["/api/flows/orders/resume"], json={}, **csrf_options) == {200}
    assert shop.flows["orders"].history()[-1].by == "ops@example.com"


def test_dev_requires_no_login_but_rejects_other_hosts_and_origins(shop):
    port = reserve_port()
    with shop.spawn("dev", "--port", port) as dev:
        dev.wait_for_log("Dashboard: ")
        url, all_paths = f"http://127.0.0.1:{port}", [*GET_PATHS, "/tasks"]
        assert post(url, "orders/start", key="seen").json()["is_new"]
        assert post(url, "orders/notify", key="seen", name="approved").ok
        wait_until(lambda: requests.get(f"{url}/api/flows/orders/run?key=seen", timeout=60).json()["ended_at"])
        assert collect_statuses("GET", url, all_paths) == {200}
        assert collect_statuses("GET", url, all_paths, headers={"Host": f"elsewhere.example:{port}"}) == {403}
        foreign = {"Origin": "https://elsewhere.example"}
        assert collect_statuses("POST", url, [*POST_PATHS, "/api/task/revoke/x"], json={}, headers=foreign) == {403}


def test_start_is_idempotent_and_masks_secrets(url, shop):
    started = [post(url, "orders/start", key="a/b c", params={"amount": 1.1}).json() for _ in range(2)]
    assert [(each["key"], each["is_new"]) for each in started] == [("a/b c", True), ("a/b c", False)]
    assert post(url, "orders/start", key="a/b c", params={"amount": 2}).status_code == 409
    run = shop.module.orders.get("a/b c")
    assert run.params.amount == Decimal("1.1")
    assert [entry.by for entry in run.history() if entry.what == "request"] == ["ops"]

    response = requests.get(f"{url}/api/flows/orders/run", {"key": "a/b c"}, auth=LOGIN, timeout=60)
    assert "@db/orders" in response.json()["params"]["value"]["source"]
    assert "hunter" not in response.text


@pytest.mark.parametrize(
    ("path", "body", "status", "expected_text"),
    [
        ("order/start", "{}", 404, "Did you mean 'orders'?"),
        ("orders/start", "{", 400, "not valid JSON"),
        ("orders/start", "[" * 100_000, 400, "not valid JSON"),
        ("orders/start", "[]", 400, "must be a JSON object"),
        ("orders/start", '{"kee": "a"}', 400, "kee"),
        ("orders/start", '{"key": "a\\u0000"}', 400, "control characters"),
        ("orders/start", '{"params": {"tokn": 1}}', 400, "Did you mean 'token'?"),
        ("orders/start", " " * 2_000_000, 413, "over"),
        ("orders/pause", '{"by": "someone else"}', 400, "by"),
        ("orders/notify", '{"key": "seen"}', 400, "name"),
        ("orders/rerun", '{"key": "seen", "cascade": "no"}', 400, "cascade"),
        ("orders/retry", '{"key": "unseen"}', 404, "no run orders/unseen"),
        ("-/bulk", '{"action": "cancel"}', 400, "filters"),
        ("-/bulk", '{"action": "cancel", "filters": {"kee": "a"}}', 400, "filters.kee"),
        ("-/bulk", '{"action": "cancel", "filters": {"key": ""}}', 400, "non-empty"),
        ("-/bulk", '{"action": "retry", "filters": {}, "cascade": true}', 400, "cascade"),
        ("-/limit", '{"name": "db", "size": -1}', 400, "must be an integer"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_invalid_request_returns_specific_error(url, path, body, status, expected_text):
    headers = {"Content-Type": "application/json"}
    response = requests.post(f"{url}/api/flows/{path}", body, headers=headers, auth=LOGIN, timeout=60)
    assert (response.status_code, expected_text in response.json()["error"]) == (status, True), response.text


@pytest.mark.parametrize("query", ["limit=0", "limit=x", "state=faild", "before=nan_1", "partition=a=b", "first=soon"])
def test_invalid_filter_is_rejected(url, query):
    assert collect_statuses("GET", url, [f"/api/flows/orders?{query}"], auth=LOGIN) == {400}


@pytest.mark.parametrize(
    "path",
    [
        *(f"-/runs?{query}" for query in ("state=faild", "offset=-1", "limit=0", "ended_after=soon", "kee=a")),
        "orders/timeline?key=seen&sort=name",
        "orders/download-logs?key=seen",
    ],
)
def test_invalid_query_is_rejected(url, path):
    assert collect_statuses("GET", url, [f"/api/flows/{path}"], auth=LOGIN) == {400}


@pytest.mark.parametrize("key", ["pwd=1", "family-👨\u200d👩\u200d👧"])
def test_returned_key_can_be_sent_back(url, key):
    assert post(url, "orders/start", key=key).json()["key"] == key
    [run] = requests.get(f"{url}/api/flows/-/runs", {"key": key}, auth=LOGIN, timeout=60).json()["runs"]
    details = requests.get(f"{url}/api/flows/orders/run", {"key": run["key"]}, auth=LOGIN, timeout=60).json()
    assert post(url, "orders/cancel", key=details["key"]).json()["cancelled"]


def test_bulk_action_streams_its_progress(url, shop):
    shop.module.orders.start_many({"key": f"bulk-{number}"} for number in range(30))
    body, headers = {"action": "cancel", "filters": {"key": "bulk-"}}, {"Accept": "application/x-ndjson"}
    response = requests.post(f"{url}/api/flows/-/bulk", json=body, headers=headers, auth=LOGIN, timeout=60)
    first, *_, last = map(json.loads, response.text.splitlines())
    assert (first, last["counts"]) == ({"done": 0, "total": 30}, {"orders": 30})
    assert post(url, "-/bulk", **body).json()["summary"].startswith("Nothing to cancel")


def test_flower_responds_while_database_is_frozen(url, postgres):
    reads = ["/api/flows", "/api/flows/orders", "/api/flows/orders/run?key=seen", "/metrics"]
    with ThreadPoolExecutor(len(reads)) as threads:
        postgres.freeze()
        try:
            futures = [threads.submit(collect_statuses, "GET", url, [path], auth=LOGIN) for path in reads]
            for _ in range(20):
                assert collect_statuses("GET", url, ["/healthcheck", "/flows"], auth=LOGIN) == {200}
            assert not futures[0].done()
        finally:
            postgres.thaw()
        assert all(each.result() <= {200, 503} for each in futures)


def test_metrics_extend_flowers_and_cover_the_alert_rules(url):
    text = requests.get(f"{url}/metrics", timeout=60).text
    assert "# TYPE flower_events_total" in text
    assert 'celeryflow_queue_served{queue="celery"} 0.0' in text
    metric_names = set(re.findall(r"celeryflow_\w+", (ROOT / "docs/alerts.yml").read_text()))
    assert metric_names
    assert metric_names <= set(re.findall(r"# TYPE (\w+)", text))


def test_every_api_route_is_documented():
    documented = (ROOT / "docs/http-api.md").read_text()
    for path in (*GET_PATHS, *POST_PATHS):
        if path.startswith("/api"):
            assert f"`{urlsplit(path).path.replace('orders', 'FLOW')}`" in documented


def test_app_without_flows_gets_unmodified_flower(deploy_module):
    with deploy_module("from celery import Celery\napp = Celery(__name__)") as plain:
        assert collect_statuses("GET", (url := plain.start_flower().url), ["/workers"]) == {200}
        assert collect_statuses("GET", url, ["/flows"]) == {404}
