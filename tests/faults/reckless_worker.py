"""`spallwatch`, with a runner that does not wait for the broker's acknowledgement.

The fault suite must fail with it, or it proves nothing.
"""

from spallwatch.agents.runtime.sender import Sender
from spallwatch.cli.main import main


async def _assume_acknowledged(*_):
    pass


if __name__ == "__main__":
    assert hasattr(Sender, "_acknowledged")
    Sender._acknowledged = _assume_acknowledged
    main()
