import math
import time
from email.utils import formatdate

import pytest

from spallwatch.notify.delivery import http_failure


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("120", 120), ("86400", 3600), ("Sun, 06 Nov 1994 08:49:37 GMT", 0), ("soon", 0), ("nan", 0)],
)
def test_retry_after_is_capped_and_nonsense_is_ignored(header, seconds):
    assert http_failure(429, header).retry_after_s == seconds


def test_retry_after_may_be_a_date():
    header = formatdate(math.ceil(time.time()) + 120, usegmt=True)
    assert http_failure(503, header).retry_after_s == pytest.approx(120, abs=2)
