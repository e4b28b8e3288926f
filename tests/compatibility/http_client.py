"""A client for the HTTP API."""

import httpx

LOGIN = "operator", "password"


def start_flower(deployment):
    return HttpApi(deployment.start_flower(f"--basic-auth={':'.join(LOGIN)}").url)


class HttpApi:
    def __init__(self, url):
        self._url = url

    def request(self, method, path, **options):
        response = httpx.request(method, self._url + path, auth=LOGIN, timeout=60, trust_env=False, **options)
        assert response.status_code == 200, f"{method} {path}: {response.status_code} {response.text}"
        return response

    def get(self, path, **query):
        return self.request("GET", f"/api/flows{path}", params=query).json()

    def post(self, path, **body):
        return self.request("POST", f"/api/flows{path}", json=body).json()
