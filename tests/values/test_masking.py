"""Plain text in a field that is declared as a secret, as the dashboard's views and the command line display it."""

import json

import pytest
from click.testing import CliRunner
from pydantic import BaseModel, SecretStr

from celeryflow import CeleryFlow, Fail
from celeryflow.cli import main
from celeryflow.testing import simulate
from celeryflow.web.views.node import get_node_details
from celeryflow.web.views.run import get_run_details
from tests.values.samples import Login

PLAIN_LOGIN = {"user": "ann", "token": "hunter2"}


class LoginModel(BaseModel):
    user: str
    token: SecretStr = "hunter2"


def define_flow(flows, login_class):
    flow = flows.flow("example", params=login_class)
    flow.node(lambda: login_class(user="ann"), name="from_default")
    flow.node(lambda: PLAIN_LOGIN, name="undeclared")

    @flow.node
    def from_dict(undeclared: login_class) -> login_class:
        return PLAIN_LOGIN

    @flow.node
    def from_mark() -> login_class:
        raise Fail("no login")

    @flow.node
    def read_token(from_dict):
        return from_dict.token.get_secret_value() == "hunter2"

    @flow.split
    def logins() -> list[login_class]:
        return [PLAIN_LOGIN]

    @logins.shard
    def copy(item) -> login_class:
        return PLAIN_LOGIN

    @flow.split
    def failing():
        return [PLAIN_LOGIN]

    @failing.shard
    def reject(item: login_class):
        raise Fail("rejected")

    return flow


@pytest.mark.parametrize("login_class", [Login, LoginModel])
@pytest.mark.parametrize("has_code", [True, False])
def test_declared_secret_is_masked_in_every_view(login_class, has_code, monkeypatch):
    flows = CeleryFlow()
    flow = define_flow(flows, login_class)

    def invoke(*arguments):
        return CliRunner().invoke(main, arguments, obj=flows, catch_exceptions=False).output

    with simulate(flows):
        run = flow.start(key="k", params={"user": "ann"}).wait()
        run.mark("from_mark", "succeeded", PLAIN_LOGIN)
        assert run.result("read_token") is True
        outputs = [invoke("set-params", "example", "-p", "user=ann", "-p", "token=hunter2")]
        if not has_code:
            monkeypatch.setattr(flows.runtime.engine.catalog, "get_code", lambda flow: None)

        outputs += [json.dumps(get_run_details(flows, "example", key="k"), default=str)]
        outputs += [invoke("show", "example", "k"), invoke("show", "example", "k", "--json")]
        outputs += [json.dumps(get_node_details(flows, "example", key="k", node="failing"))]
        for node in ("from_default", "undeclared", "from_dict", "from_mark", "logins"):
            outputs += [json.dumps(get_node_details(flows, "example", key="k", node=node))]
            outputs += [invoke("result", "example", "k", node)]

    for output in outputs:
        assert "ann" in output
        assert "***" in output
        assert "hunter2" not in output
