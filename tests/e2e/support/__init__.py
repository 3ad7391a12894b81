"""What the end-to-end tests share. conftest.py turns the commonest parts into fixtures."""

import pytest

pytest.register_assert_rewrite("support.api", "support.cluster", "support.usher")
