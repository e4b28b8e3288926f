"""Small flows for the tests of the API's responses."""


def declare_flow(flows, name, body=lambda ctx: None, node_options=None, **options):
    flow = flows.flow(name, **options)
    flow.node(body, name="work", **node_options or {})
    return flow


def fail_on(*keys):
    def body(ctx):
        if ctx.key in keys:
            raise ValueError("bad figures")

    return body
