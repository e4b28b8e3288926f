"""Every exception that celeryflow raises, and the control-flow exceptions that nodes raise."""


class CeleryFlowError(Exception):
    """The base class of celeryflow's errors. The message names the cause and the fix."""


class DefinitionError(CeleryFlowError):
    """A flow, node, need or schedule has an invalid definition."""


class ConfigurationError(CeleryFlowError):
    """A setting is missing or invalid."""


class InvalidInput(CeleryFlowError, ValueError):
    """A time, key, duration, name or parameter from the caller is invalid."""


class UnstorableValue(InvalidInput):
    """A value cannot be stored so that it decodes as an equal value, or it exceeds a limit."""


class Unavailable(CeleryFlowError):
    """The database or the broker cannot be reached."""


class SchemaMismatch(CeleryFlowError):
    """The database's tables belong to another version of celeryflow."""


class NotFound(CeleryFlowError, LookupError):
    """No flow, run, node or limit has that name."""


class RunConflict(CeleryFlowError):
    """A run with this key already exists, with different params."""


class InvalidState(CeleryFlowError):
    """The run or node is not in a state that allows the operation."""


class WaitTimeout(CeleryFlowError, TimeoutError):
    """Raised inside a node when the `timeout` of a wait expires."""


class Skip(Exception):
    """Raise inside a node to skip it."""


class Fail(Exception):
    """Raise inside a node to fail it without retries."""
