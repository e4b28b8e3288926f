"""nginx as a reverse proxy."""

from tests.harness import programs
from tests.harness.server import HOST, Server

_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{
        listen {host}:{port};
        location {prefix} {{ proxy_pass {upstream_url}; proxy_set_header Host $http_host; }}
    }}
}}
"""


class Nginx(Server):
    """Forwards the requests under `prefix`. The caller chooses `port`, since the upstream may need to know it."""

    refuses_root = True

    def __init__(self, port: int, prefix: str, upstream_url: str) -> None:
        self._settings = {"port": port, "prefix": prefix, "upstream_url": upstream_url}
        super().__init__()
        self.port = port

    def prepare(self):
        configuration = self.directory / "nginx.conf"
        configuration.write_text(_CONFIGURATION.format(host=HOST, **self._settings))
        configuration.chmod(0o644)
        return [programs.find_program("nginx"), "-p", self.directory, "-c", configuration, "-e", "stderr"], {}
